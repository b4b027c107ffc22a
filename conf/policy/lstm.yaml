_target_: evorun.networks.lstm.LSTM
units: 8
normalize: true
reads: null
