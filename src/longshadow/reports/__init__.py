"""What the command line, the reports and the dashboard share in showing things."""
