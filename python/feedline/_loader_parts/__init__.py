"""What feedline.torch and feedline.dataloader share. Nothing here imports an engine."""
