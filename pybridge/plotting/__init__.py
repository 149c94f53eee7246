"""Pictures as plain data, which matplotlib and R both draw."""
