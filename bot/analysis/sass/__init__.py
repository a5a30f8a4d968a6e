"""What a launch's machine code tells: its loops, its instruction mix, and its warps' roles."""
