"""Running code that may crash, hang or overrun: a sandbox, guarded memory and poison."""
