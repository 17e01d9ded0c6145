"""Learn a kernel from a sample of both domains."""
