"""Small videos whose content is known by construction."""

from fractions import Fraction

import av
import numpy as np


def marked_frames(count=6, height=48, width=64):
    """Frames that are red in the top left quarter and elsewhere grey, of level 40, 50, 60 and on."""
    frames = np.empty((count, height, width, 3), np.uint8)
    frames[:] = (40 + 10 * (np.arange(count) % 20))[:, None, None, None]
    frames[:, : height // 2, : width // 2] = (220, 30, 30)
    return frames


def write_video(
    path,
    frames,
    *,
    codec="libx264",
    pixels="yuv420p",
    times=None,
    turn=None,
    bt709=False,
    aspect=None,
    audio=0,
    beep=None,
    cover=False,
    options=None,
    encoding=None,
):
    """Encode RGB frames at 25 a second, or at `times` in milliseconds.

    `turn` is the display's `(degrees anticlockwise, then mirrored)`, `audio` is seconds of silence, `cover` adds
    cover art, `options` go to the muxer, and `encoding` to the encoder. A tone sounds for 0.1 s from `beep` seconds.
    """
    with av.open(str(path), "w", options=options or {}) as file:
        quality = {"crf": "10", "preset": "veryfast"} if codec == "libx264" else {}
        stream = file.add_stream(codec, rate=25, options=quality | (encoding or {}))
        encoder = stream.codec_context
        encoder.height, encoder.width = frames[0].shape[:2]
        encoder.pix_fmt = pixels
        clock = encoder.time_base = Fraction(1, 1000 if times else 25)
        if turn:
            stream.set_display_rotation(turn[0], hflip=turn[1])
        if bt709:
            encoder.colorspace = 1
        if aspect:
            encoder.sample_aspect_ratio = aspect
        sound = file.add_stream("aac", rate=8000, layout="mono") if audio else None
        if cover:
            art = file.add_stream("mjpeg", rate=25, width=128, height=128, pix_fmt="yuvj420p")
            art.disposition = av.stream.Disposition.attached_pic
            file.mux(art.encode(av.VideoFrame.from_ndarray(np.zeros((128, 128, 3), np.uint8))) + art.encode())
        for index, image in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(image)
            frame = frame.reformat(format=pixels, dst_colorspace="ITU709" if bt709 else "ITU601")
            frame.pts, frame.time_base = times[index] if times else index, clock
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
        if sound:
            samples = np.zeros((1, 8000 * audio), np.float32)
            if beep is not None:
                samples[0, round(8000 * beep) :][:800] = 0.8 * np.sin(np.arange(800) / 2)
            silence = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            file.mux(sound.encode(silence) + sound.encode())
    return path


def cut_short(path, share=0.7):
    """Keep the start of a file, as a broken download does."""
    data = path.read_bytes()
    path.write_bytes(data[: int(len(data) * share)])
    return path


def counting_frames(count, height=48, width=64):
    """Noisy frames whose top edge shows their number in binary, for `read_number`."""
    frames = np.random.default_rng(0).integers(100, 140, (count, height, width, 3), np.uint8)
    bits = np.arange(count)[:, None] >> np.arange(8) & 1
    frames[:, :8, :64] = (255 * bits).repeat(8, 1)[:, None, :, None]
    return frames


def read_number(image):
    return int((image[4, 4:64:8, 1] > 127) @ (1 << np.arange(8)))


def zero_packet(path, number):
    """Wipe a video packet, and in Matroska and AVI its header too, as a bad sector does."""
    with av.open(str(path)) as file:
        packet = list(file.demux(video=0))[number]
    data = bytearray(path.read_bytes())
    start = data.index(bytes(packet)) - (8 if path.suffix in (".mkv", ".avi") else 0)
    data[start : start + packet.size] = bytes(packet.size)
    path.write_bytes(data)
    return path
