"""Two conditions against each other, with the sample as the unit of replication."""
