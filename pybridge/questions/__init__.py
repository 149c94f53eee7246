"""What is asked: the query, the intervention, the population and the contrast."""
