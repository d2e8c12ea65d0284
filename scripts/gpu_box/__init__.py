"""What scripts/gpu-check puts on the GPU's machine. It needs only Python 3.8's own library."""
