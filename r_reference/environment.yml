name: pyrfa-r
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pip
  - r-base=4.5  # unpinned, the solver can fall back to 4.3
  - rpy2=3.6
  - r-partykit
  - r-grf
  - r-ranger
  - r-randomforest
  - r-estimatr
  - r-lme4
  - r-matching
  - r-th.data
  - r-survival
  - r-mass
  # What RFA, model4you and trtf import, as far as conda-forge has it.
  - r-dplyr
  - r-ggplot2
  - r-gridextra
  - r-multcomp
  - r-numderiv
  - r-polynom
  - r-sandwich
  - r-stringr
  - r-tibble
  - r-tidyr
