"""Where the flow starts and ends, and what lies between."""
