# bigsnpr's side of the benchmarks: Rscript _bigsnpr.R JOB THREADS ARGUMENTS...
suppressMessages(library(bigsnpr))
options(bigstatsr.check.parallel.blas = FALSE)
arguments <- commandArgs(TRUE)
job <- arguments[1]
threads <- as.integer(arguments[2])
read <- function(path) data.table::fread(path, data.table = FALSE)
write <- function(columns, path) data.table::fwrite(as.data.frame(columns), path, sep = "\t")

if (job == "ld") {  # BED PREFIX
  reference <- snp_attach(snp_readBed(arguments[3], tempfile()))
  r <- snp_cor(reference$genotypes, infos.pos = reference$map$genetic.dist, size = 3 / 1000,
               ncores = threads)
  saveRDS(as_SFBM(r, arguments[4], compact = TRUE), paste0(arguments[4], ".rds"))
} else {  # PREFIX STATISTICS OUT SEED H2 [P ...], with columns betaN, seN and nN for trait N
  ld <- readRDS(paste0(arguments[3], ".rds"))
  table <- read(arguments[4])
  h2 <- as.numeric(arguments[7])
  trait <- function(k) setNames(table[paste0(c("beta", "se", "n"), k)], c("beta", "beta_se", "n_eff"))
  set.seed(as.integer(arguments[6]))
  if (job == "grid") {
    # Forking for each chain is quicker than the cluster that `ncores` would start.
    chains <- expand.grid(p = as.numeric(arguments[-(1:7)]), k = seq_len(ncol(table) / 3) - 1)
    weights <- parallel::mcmapply(function(p, k, seed) {
      set.seed(seed)
      snp_ldpred2_grid(ld, trait(k), data.frame(p = p, h2 = h2, sparse = FALSE))
    }, chains$p, chains$k, sample(1e6, nrow(chains)), mc.cores = threads, mc.preschedule = FALSE)
  } else if (job == "infinitesimal") {
    weights <- snp_ldpred2_inf(ld, trait(0), h2)
  } else {  # The settings and the choice of chains that its tutorial recommends for imperfect LD
    chains <- snp_ldpred2_auto(ld, trait(0), h2, seq_log(1e-4, 0.2, 12), allow_jump_sign = FALSE,
                               shrink_corr = 0.95, use_MLE = FALSE, ncores = threads)
    spans <- sapply(chains, function(chain) diff(range(chain$corr_est)))
    kept <- which(spans > 0.95 * quantile(spans, 0.95, na.rm = TRUE))
    weights <- rowMeans(sapply(chains, function(chain) chain$beta_est)[, kept, drop = FALSE])
  }
  write(weights, arguments[5])
}
