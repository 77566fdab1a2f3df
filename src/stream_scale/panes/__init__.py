"""How a reference's own windows varied: sums over its panes, by time and by count."""
