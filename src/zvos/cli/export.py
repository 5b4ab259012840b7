"""`zvos export`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from zvos.errors import ZvosError


def export(
    checkpoint: Annotated[str, Argument(help="A checkpoint, or fast, balanced, matnet or rtnet.")],
    out: Annotated[Path, Option("--out", "-o", help="An .onnx file, or .safetensors for compact weights.")],
    portrait: Annotated[bool, Option("--portrait", help="ONNX for upright video: swap height and width.")] = False,
    trust_code: Annotated[bool, Option("--trust-code", help="Let the checkpoint run the code it names.")] = False,
) -> None:
    """Write the network as ONNX, or its weights as safetensors."""
    from zvos.checkpoint import locate, write_safetensors
    from zvos.inference.export import write_onnx

    source = locate(checkpoint)
    if out.suffix not in (".onnx", ".safetensors") or out.resolve() == source.resolve():
        raise ZvosError(f"{out} must end in .onnx or .safetensors, and not be the checkpoint itself")
    if out.suffix == ".onnx":
        write_onnx(source, out, portrait, trust_code)
    else:
        write_safetensors(source, out, trust_code)
    print(f"Wrote {out}")
