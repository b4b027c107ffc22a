"""What `import evorun` offers."""
