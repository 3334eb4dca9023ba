library(testthat)
library(kappaVelo)

test_check("kappaVelo")
