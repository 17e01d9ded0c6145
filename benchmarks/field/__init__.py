"""The parts of fields.py: its protocol, the methods that it compares, and its summary."""
