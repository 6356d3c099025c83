"""What two methods, or the public, share: normalized cuts, Noisy-OR, MILBoost and NKDA."""
