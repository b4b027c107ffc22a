name: local
address: null
timeout: 30
files: []
