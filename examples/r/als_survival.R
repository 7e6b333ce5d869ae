# Who benefits from Riluzole? A Cox forest with Robinson's centring, on simulated patients:
#   python -c "import pyrfa; pyrfa.datasets.als(600).to_csv('als.csv', index=False)"
library(survival)
library(partykit)
library(model4you)

als <- read.csv("als.csv", stringsAsFactors = TRUE, na.strings = "")
als <- na.omit(als[c("time", "status", "riluzole", "age", "sex", "onset_site", "fvc", "alsfrs_0")])
als$treated <- as.numeric(als$riluzole == "yes")

set.seed(2022)
propensity <- cforest(treated ~ age + sex + onset_site + fvc + alsfrs_0, data = als, ntree = 50)
als$e <- predict(propensity, OOB = TRUE)

both_arms <- coxph(Surv(time, status) ~ treated * (age + fvc + alsfrs_0), data = als)
eta <- sapply(0:1, function(arm) predict(both_arms, transform(als, treated = arm), reference = "zero"))
als$nu <- als$e * eta[, 2] + (1 - als$e) * eta[, 1]
als$centred <- als$treated - als$e

base <- coxph(Surv(time, status) ~ centred + offset(nu), data = als)
control <- ctree_control(testtype = "Univ", mincriterion = 0, minsplit = 2, minbucket = 14, saveinfo = FALSE)
control$converged <- function(mod, data, subset) all(table(data$centred[subset] > 0) > 7)
forest <- pmforest(
  base,
  data = als, zformula = ~ age + sex + onset_site + fvc + alsfrs_0,
  ntree = 40, mtry = 5, perturb = list(replace = FALSE, fraction = 0.5), control = control
)
summary(as.vector(pmodel(forest, newdata = head(als, 20))))
