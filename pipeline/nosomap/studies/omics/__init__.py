"""What the audit and response studies share: their samples and their values."""
