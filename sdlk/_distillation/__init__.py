"""Teach a plain model the answers of an adapted one."""
