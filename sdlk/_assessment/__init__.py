"""How far a fitted classifier's answers can be trusted: its likely scores, and novel rows."""
