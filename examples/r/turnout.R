# Does a phone call raise turnout? New Haven, 1998.
library(RFA)
library(stringr)
data(GerberGreenImai, package = "Matching")

voters <- subset(GerberGreenImai, AGE < 95)
voters$older <- as.numeric(voters$AGE >= 65)

set.seed(1998)
phone <- rfa(
  VOTED98 ~ PHN.C1,
  covariates = ~ AGE + older + VOTE96.1 + PERSONS + NEW + MAJORPTY,
  fes_and_res = ~WARD,
  data = voters,
  clusters = "WARD",
  se_type = "CR0",
  num.trees = 200
)
summary_rfa(phone)

naive <- lm(VOTED98 ~ PHN.C1, data = voters)
coef(naive)
