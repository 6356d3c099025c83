"""Clips for tests, encoded as cameras do."""

import av


def write_clip(
    path, frames, codec="mjpeg", rate=10, display=None, dropped=(), aspect=None, tags=(), **options
):
    """``display`` is degrees anticlockwise, and whether to mirror left to right after that."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        container.metadata.update(tags)
        stream = container.add_stream(codec, rate, options=options)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if display:
            stream.set_display_rotation(*display)
        if aspect:
            stream.codec_context.sample_aspect_ratio = aspect
        for number, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, format="rgb24")
            frame.pts = number
            if number not in dropped:
                container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
