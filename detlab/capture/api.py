"""The entry point for capturing."""


def capture_trace() -> None:
    raise NotImplementedError
