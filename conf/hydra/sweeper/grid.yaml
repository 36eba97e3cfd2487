_target_: hydra_plugins._filable.GridSweeper
jobs: null # how many jobs share the work; null lets the launcher choose
