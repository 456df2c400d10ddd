"""What is known of each case: its files, channels, labels and corrections."""
