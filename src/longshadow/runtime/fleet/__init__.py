"""What a server and the machines that sync with it both need: counts, orders and reports."""
