"""From a query to a context: candidates, ranking and formatting."""
