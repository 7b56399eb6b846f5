// Multinomial regression of cell-type counts, with or without variation between samples.
//
//   log q[i, j] = x[i] * beta[:, j] + random effects + e[i, j],   y[i] ~ multinomial(softmax(log q[i]))
//
// The likelihood is written as Poisson with a free offset for each sample, which is the same posterior.
// Everything under "approximate fit" only chooses coordinates in which that posterior is close to a standard
// normal: it changes how fast the sampler moves, never what it samples.
//
// Matrices of samples x cell types travel as vectors, one cell type after another.
functions {
  // Values with a normal prior, standardised by their approximate posterior. Where the data say little this
  // is the non-centred form, and where they say much it is the centred one.
  vector pooled_jacobian(vector z, vector weighted_estimate, vector information, vector prior_mean,
                         real log_prior_sd) {
    vector[rows(z)] root = sqrt(information + exp(-2 * log_prior_sd));
    jacobian += -sum(log(root));
    return prior_mean + ((weighted_estimate - information .* prior_mean) ./ root + z) ./ root;
  }
}
data {
  int<lower=1> N;                       // samples
  int<lower=2> J;                       // cell types
  int<lower=1> K;                       // design columns
  vector[N * J] y;
  matrix[N, K] X;
  vector[K] beta_prior_sd;
  int<lower=0, upper=1> overdispersed;  // 0 leaves out e, which gives the published model
  matrix[J, 3] traits;                  // what predicts a type's variability: a one, its abundance, its zeros

  int<lower=1> G;                       // groups of samples that share a variability
  int<lower=0> M;                       // contrasts between those groups
  matrix[G, M] group_design;
  array[N] int<lower=1, upper=G> group;

  int<lower=0> R;                       // random intercepts and slopes
  array[R] int<lower=1> levels;
  array[R, N] int<lower=1> level;
  array[R] vector[N] loading;           // 1 for an intercept, and the covariate for a slope

  // Each kind of variability is a log SD for each type: that of e, its M contrasts, then those of the random effects.
  // The types lie around a line in their traits. The rows are its three coefficients, and their log spread about it.
  matrix[4, overdispersed + M + R] pooling_prior_mean;
  matrix[4, overdispersed + M + R] pooling_prior_sd;
  row_vector[overdispersed + M + R] spread_slope;  // how the expected log spread follows the first coefficient

  // approximate fit
  real<lower=1> pace;                   // how much faster coefficients and SDs move than the latent values
  matrix[K, J] beta_centre;
  array[K] matrix[K, J] beta_root;      // row k of each type's Cholesky factor
  matrix[K, J] beta_sigma_share;        // the share of beta's variance that is due to sigma
  vector[J] count_variance;             // of a typical sample's log count
  vector[N] offset_centre;
  vector[N] offset_scale;
  array[R] vector[N] offset_stretch;
  matrix[N, K] overlap_basis;           // spans the offsets that the design could also explain
  vector[N * J] working_response;
  vector[N * J] count_precision;
  array[R] vector[N * J] level_weight;
  vector[J] log_sigma_centre;
  array[overdispersed + M + R] vector[J] log_sd_weighted_estimate;
  array[overdispersed + M + R] vector[J] log_sd_information;
  matrix[4, overdispersed + M + R] pooling_centre;
  matrix[4, overdispersed + M + R] pooling_scale;
}
transformed data {
  // e is hyperbolic: normal in the middle, exponential in the tails, so one wild sample has a bounded pull.
  // These are its variance and its information about location, at unit scale.
  real hyperbolic_variance = 2.6994839;
  real hyperbolic_information = 0.4546;

  int kinds = overdispersed + M + R;
  vector[J] approximate_variance = overdispersed * exp(2 * log_sigma_centre);
  // Taken off the likelihood, so that the six digits of lp__ in the output are those that vary.
  real saturated = sum(lmultiply(y, y) - y);
  int NJ = N * J;
  int U = sum(levels) * J;
  vector[NJ] weighted_response = count_precision .* working_response;
  array[NJ] int sample_of;
  array[NJ] int spread_of;
  vector[G * J] spread_count = rep_vector(0, G * J);
  array[R, NJ] int effect_of;
  array[U] int tau_of;
  for (j in 1:J) {
    for (i in 1:N) {
      sample_of[(j - 1) * N + i] = i;
      spread_of[(j - 1) * N + i] = (j - 1) * G + group[i];
      spread_count[(j - 1) * G + group[i]] += 1;
    }
  }

  // Sparse row layout of the sums over each random level's samples.
  array[R] int first_effect;
  array[R, NJ] int member;
  array[R, U + 1] int member_start = rep_array(1, R, U + 1);
  array[R] vector[NJ] member_weight;
  array[R] int is_slope;
  vector[U] level_precision = rep_vector(0, U);
  for (r in 1:R) {
    first_effect[r] = sum(head(levels, r - 1)) * J + 1;
    array[levels[r] * J] int members = rep_array(0, levels[r] * J);
    for (j in 1:J) {
      for (i in 1:N) {
        int at = (j - 1) * levels[r] + level[r, i];
        effect_of[r, (j - 1) * N + i] = first_effect[r] - 1 + at;
        tau_of[first_effect[r] - 1 + at] = (overdispersed + M + r - 1) * J + j;
        level_precision[first_effect[r] - 1 + at] += level_weight[r, (j - 1) * N + i] * square(loading[r, i]);
        members[at] += 1;
      }
    }
    member[r] = sort_indices_asc(effect_of[r]);
    member_weight[r] = level_weight[r, member[r]] .* loading[r, sample_of[member[r]]];
    is_slope[r] = min(loading[r]) < 1;
    for (at in 1:size(members)) {
      member_start[r, at + 1] = member_start[r, at] + members[at];
    }
  }
}
parameters {
  vector[NJ * overdispersed] z_rate;
  vector[U] z_effect;
  vector[N] z_offset;
  matrix[K, J] z_beta;
  matrix[J, kinds] z_log_sd;
  matrix[4, kinds] z_pooling;
}
transformed parameters {
  // fit/sample.py relies on these three coming first.
  matrix[K, J] beta;
  matrix[4, kinds] pooling = pooling_centre + pace * pooling_scale .* z_pooling;
  matrix[J, kinds] log_sd;
  vector[K] overlap = overlap_basis' * z_offset;
  vector[K + 1] log_width;
  vector[N] sample_offset;
  vector[U] random_effect;

  for (c in 1:kinds) {
    log_sd[:, c] = pooled_jacobian(pace * z_log_sd[:, c], log_sd_weighted_estimate[c], log_sd_information[c],
                                   traits * pooling[1:3, c], pooling[4, c]);
  }
  {
    // With few samples sigma is uncertain, and the widths of beta and of the offsets must follow it.
    vector[J] sigma_ratio = rep_vector(1, J);
    if (overdispersed) {
      sigma_ratio = exp(2 * (log_sd[:, 1] - log_sigma_centre));
    }
    for (k in 1:K) {
      row_vector[J] width = sqrt(1 + beta_sigma_share[k] .* (sigma_ratio' - 1));
      beta[k] = beta_centre[k] + pace * width .* columns_dot_product(beta_root[k], z_beta);
      log_width[k] = sum(log(width));
    }
    log_width[K + 1] = 0.5 * log(sum(inv(count_variance + approximate_variance))
                                 / sum(inv(count_variance + approximate_variance .* sigma_ratio)));
    vector[N] moved = exp(log_width[K + 1]) * (offset_scale .* (z_offset - overlap_basis * overlap));
    for (r in 1:R) {
      vector[N] by_level = offset_stretch[r] .* moved;
      vector[levels[r]] level_sum = csr_matrix_times_vector(
        levels[r], N, rep_vector(1, N), member[r, 1:N], member_start[r, 1:(levels[r] + 1)], by_level);
      moved = moved + loading[r] .* level_sum[level[r]];
    }
    sample_offset = offset_centre + moved;
  }
  if (R > 0) {
    // Each random effect is standardised by its approximate normal posterior, given those before it.
    vector[U] precision = level_precision + exp(-2 * to_vector(log_sd))[tau_of];
    vector[NJ] left = working_response - to_vector(X * beta) - sample_offset[sample_of];
    for (r in 1:R) {
      int count = levels[r] * J;
      int first = first_effect[r];
      int last = first + count - 1;
      vector[count] pull = csr_matrix_times_vector(
        count, NJ, member_weight[r], member[r], member_start[r, 1:(count + 1)], left);
      random_effect[first:last] = pull ./ precision[first:last]
                                  + z_effect[first:last] ./ sqrt(precision[first:last]);
      if (r < R) {
        left = left - random_effect[effect_of[r]] .* loading[r, sample_of];
      }
    }
  }
}
model {
  vector[NJ] log_rate = to_vector(X * beta) + sample_offset[sample_of];

  // A shift common to all cell types changes no proportion. So the prior is on the centred coefficients,
  // and the offsets' copy of that shift, which reaches nothing, only needs a proper density.
  target += -0.5 * dot_product(inv_square(beta_prior_sd),
    square(beta) * rep_vector(1, J) - square(beta * rep_vector(1, J)) / J);
  target += -0.5 * dot_self(overlap);
  target += sum(head(log_width, K)) + (N - K) * log_width[K + 1];  // the Jacobian of those widths

  matrix[4, kinds] pooling_departure = pooling - pooling_prior_mean;
  pooling_departure[4] = pooling_departure[4] - spread_slope .* pooling[1];
  target += -0.5 * dot_self(to_vector(pooling_departure ./ pooling_prior_sd));
  for (c in 1:kinds) {
    log_sd[:, c] ~ normal(traits * pooling[1:3, c], exp(pooling[4, c]));
  }

  if (R > 0) {
    vector[U] log_tau = to_vector(log_sd)[tau_of];
    vector[U] inverse_tau = exp(-log_tau);
    target += -0.5 * dot_self(random_effect .* inverse_tau) - sum(log_tau)
              - 0.5 * sum(log(level_precision + square(inverse_tau)));
    for (r in 1:R) {
      if (is_slope[r]) {
        log_rate = log_rate + random_effect[effect_of[r]] .* loading[r, sample_of];
      } else {
        log_rate = log_rate + random_effect[effect_of[r]];
      }
    }
  }

  if (overdispersed) {
    matrix[G, J] log_spread = rep_vector(1, G) * log_sd[:, 1]';
    if (M > 0) {
      log_spread = log_spread + group_design * log_sd[:, 2:(M + 1)]';
    }
    vector[G * J] log_inverse_scale = 0.5 * log(hyperbolic_variance) - to_vector(log_spread);
    vector[NJ] inverse_square_scale = exp(2 * log_inverse_scale)[spread_of];

    // Counts run from zero to thousands, so neither the centred nor the non-centred form suits every e.
    vector[NJ] root = sqrt(count_precision + hyperbolic_information * inverse_square_scale);
    vector[NJ] e = ((weighted_response - count_precision .* log_rate) ./ root + z_rate) ./ root;
    target += dot_product(spread_count, log_inverse_scale) - sum(sqrt(1 + square(e) .* inverse_square_scale))
              - sum(log(root));
    log_rate = log_rate + e;
  }
  target += dot_product(y, log_rate) - sum(exp(log_rate)) - saturated;
}
