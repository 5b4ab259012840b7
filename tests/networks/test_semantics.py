import torch

from zvos.hub import DINOV2, load_pretrained
from zvos.networks.semantics import LAYERS, Semantics


@torch.no_grad()
def test_features_are_those_of_transformers_own_attention():
    """At over 256 patches, where bf16 takes zvos's chunked kernel."""
    torch.manual_seed(0)
    frames, semantics = torch.rand(1, 3, 14 * 14, 20 * 14), Semantics([14, 20])
    plain = load_pretrained("Dinov2Backbone", DINOV2, out_indices=list(LAYERS), attn_implementation="eager")
    expected = torch.cat(plain(semantics.normalize(frames)).feature_maps, dim=1)
    torch.testing.assert_close(semantics(frames), expected, atol=2e-3, rtol=1e-3)
    with torch.autocast("cpu", torch.bfloat16):
        assert torch.cosine_similarity(semantics(frames).float(), expected).mean() > 0.995
