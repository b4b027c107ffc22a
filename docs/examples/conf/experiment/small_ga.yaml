# @package _global_
defaults:
  - override /env: moon
  - override /strategy: ga

strategy: {population: 64}
stop: {generations: 50}
