_target_: evorun.networks.lstm.LSTM
units: 8
normalize: true
whiten: false
reads: null
