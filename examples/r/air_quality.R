# Ozone in New York, 1973. Needs only partykit.
rm(list = ls())
library(partykit)

air <- subset(airquality, !is.na(Ozone))
air$Month <- factor(month.abb[air$Month], levels = month.abb)
air$Heat <- cut(air$Temp, c(0, 70, 80, 100), c("mild", "warm", "hot"), ordered_result = TRUE)

tree <- ctree(Ozone ~ Wind + Temp + Month, data = air, control = ctree_control(alpha = 0.1))
plot(tree)

set.seed(1973)
noise <- rnorm(10)
fits <- list(
  ozone = cforest(log(Ozone) ~ Solar.R + sqrt(Wind) + Heat + Month, data = air[sample(nrow(air), 100), ], ntree = 60),
  heat = cforest(Heat ~ Ozone + Wind + Month, data = air, ntree = 40, perturb = list(replace = FALSE, fraction = 0.5))
)
varimp(fits$ozone)

RNGkind("L'Ecuyer-CMRG") # makes the forked workers' draws repeatable
set.seed(1973)
parallel <- cforest(Ozone ~ Wind + Temp + Month + Day, data = air, ntree = 100, cores = 2)
saveRDS(parallel, "parallel.rds")
line <- lm(Ozone ~ Temp, data = air)
q(save = "no")
