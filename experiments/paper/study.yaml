# The Darwin Gödel Machine and its two ablations. See README.md here before you spend money.
problem: coding-agent
arms:
  dgm: {strategy: dgm}
  no-self-improvement: {strategy: dgm, mutator.frozen: true}
  no-open-ended-search: {strategy: latest}
baseline: no-open-ended-search
settings:
  search.allocation: staged
  search.workers: 8
  score.timeout: 1h
attempts: 80
seeds: 1
