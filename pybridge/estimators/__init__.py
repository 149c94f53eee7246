"""Every method, behind one interface."""
