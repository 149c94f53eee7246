"""What can be learned despite hidden confounding: by instruments, as bounds, and as sensitivity."""
