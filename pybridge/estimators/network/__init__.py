"""Auto-g-computation: direct and spillover effects from one observed network."""
