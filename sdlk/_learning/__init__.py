"""Learn the kernel's matrix M from a sample of both domains."""
