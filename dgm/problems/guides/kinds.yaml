# The kinds of improve.md that `dgm init --type` drafts, in the order in which they are detected.
# `files` are globs at the top of the project, and `packages` a regex for its list of dependencies.
# A project that `holds` all of some files is of that kind too.
autoresearch:
  holds: [program.md, prepare.py, train.py]
  scope: [train.py]
  context: [prepare.py]
  run: python train.py
  score: 'val_bpb: {value}'
  timeout: 15m
  budget: 8h
  training: true
  instructions: >-
    Lower the validation loss that training reaches within its fixed time. The architecture, the
    optimiser, the batch size and the training loop may all change. Keep the time budget, the data,
    the evaluation and the printed summary as they are, and use only the installed packages.
rag:
  packages: langchain|llama.index|chromadb|faiss|qdrant|pinecone|weaviate
  run: python eval/run.py
  goal: higher
  frozen: eval/
  instructions: >-
    Make retrieval find the right passages more often. Consider chunk size and overlap, mixing
    keyword and vector search, rewriting queries and reranking. Do not tune to single questions.
prompt:
  files: [prompts, '*.prompt', prompt.txt, prompt.md]
  scope: [prompts, '*.prompt', prompt.txt, prompt.md]
  run: python eval/run.py
  goal: higher
  frozen: eval/
  sandbox: true
  instructions: >-
    Make the prompt give the expected answers more often. Consider clearer rules, a fixed format
    and a few examples. Do not copy the evaluation's cases into it.
ml:
  packages: torch|tensorflow|keras|jax
  scope: [train.py]
  run: python train.py
  score: 'val_loss: {value}'
  timeout: 30m
  instructions: >-
    Lower the validation loss within the same training time. Consider the optimiser, its schedule,
    the architecture and regularisation. Never train on validation data or change how it is scored.
automl:
  packages: scikit.learn|xgboost|lightgbm|catboost
  scope: [train.py]
  run: python train.py
  score: 'auc: {value}'
  goal: higher
  timeout: 15m
  instructions: >-
    Raise the cross-validated score. Consider new features, encodings, other models and ensembles.
    Fit every transformation on the training folds alone.
frontend:
  packages: '"(react|vue|svelte|vite|webpack|next|@angular/core)"'
  run: 'npm run build >&2 && echo "SCORE: $(find dist -type f -name ''*.js'' -exec cat {} + | gzip | wc -c)"'
  instructions: >-
    Make the compressed JavaScript smaller. Consider unused code, heavy imports and lighter ways to
    do the same. Every page must work as before.
k8s:
  files: [k8s, kustomization.yaml, Chart.yaml, helm]
  scope: [k8s, helm, templates, values.yaml, kustomization.yaml]
  run: sh eval/cost.sh
  frozen: eval/
  sandbox: true
  instructions: >-
    Lower the cost of the deployment. Consider requests and limits, replicas and autoscaling. It
    must still carry the load and survive the loss of a pod.
sql:
  files: ['*.sql', queries]
  scope: [queries, '*.sql']
  run: sh eval/time-queries.sh
  frozen: eval/
  sandbox: true
  noisy: true
  instructions: >-
    Make the queries faster. Consider indexes, the order of joins and repeated subqueries. Each
    must return the same rows.
perf:
  files: [bench*, Cargo.toml, go.mod, pyproject.toml, setup.py, package.json, Makefile]
  noisy: true
  instructions: >-
    Make it faster. Find where the time goes first; then consider better algorithms, less
    allocation and less repeated work. Results must stay the same, also for inputs that the
    benchmark lacks.
docker:
  files: [Dockerfile]
  scope: [Dockerfile, .dockerignore]
  run: 'docker image inspect --format ''SCORE: {{.Size}}'' "$(docker build -q .)"'
  timeout: 15m
  sandbox: true
  instructions: >-
    Make the image smaller. Consider a slimmer base, several stages and fewer layers. All that is
    needed at run time must stay.
ci:
  files: [.github/workflows, .gitlab-ci.yml, .circleci]
  scope: [Makefile, scripts, .github/workflows, .gitlab-ci.yml, .circleci]
  run: 'TIMEFORMAT=''SCORE: %R''; { time make ci; } 2>&1'
  timeout: 30m
  noisy: true
  instructions: >-
    Make the build and its checks finish sooner. Consider running steps side by side and doing
    no work twice. No check may be dropped or weakened.
