"""A figure is described once (`shapes`), and drawn from that by matplotlib (`still`) and by Plotly (`live`)."""
