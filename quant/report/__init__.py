"""What a run leaves behind: its folder, report.json and report.html."""
