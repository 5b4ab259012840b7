name: sam2
