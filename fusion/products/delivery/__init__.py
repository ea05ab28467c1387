"""What was sent, whatever the product: archives, folders, loose files and their side-cars."""
