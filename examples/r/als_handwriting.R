# Handwriting after six months, in an ordinal transformation forest, on simulated patients:
#   python -c "import pyrfa; pyrfa.datasets.als(600).to_csv('als.csv', index=False)"
library(tram)
library(trtf)

als <- read.csv("als.csv", stringsAsFactors = TRUE, na.strings = "")
als <- als[complete.cases(als[c("handwriting_6", "age", "fvc", "alsfrs_0")]), ]
als$handwriting <- ordered(als$handwriting_6)

set.seed(29)
training <- sample(nrow(als), 0.8 * nrow(als))
base <- Polr(handwriting ~ riluzole, data = als[training, ])
forest <- traforest(
  as.mlt(base),
  formula = handwriting | riluzole ~ age + sex + fvc + alsfrs_0,
  data = als[training, ], ntree = 30, minbucket = 30, mtry = 3
)
predict(forest, newdata = als[-training, ][1:3, ], type = "coef")
