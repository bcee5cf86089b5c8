"""Where a program departs from what `grammar` would make of its words. One that is not here is read all the same."""

from longshadow.core.effects.shell.lexicon import Impact

# What decides where each program's commands land, when they do not say. `runtime.situation` looks it up.
_BY_FAMILY = {
    "kube": "kubectl oc helm kustomize helmfile argocd flux istioctl velero skaffold",
    "aws": "aws cdk sam serverless sls eksctl copilot eb s3cmd s5cmd amplify",
    "gcloud": "gcloud gsutil bq",
    "terraform": "terraform tofu terragrunt",
    "database": "psql pgcli mysql mariadb mysqladmin mongo mongosh redis-cli dropdb pg_restore prisma alembic flyway "
    "liquibase knex sequelize sequelize-cli typeorm drizzle-kit manage.py django-admin rails artisan dbmate goose sqlx "
    "diesel flask console",
    "platform": "az doctl pulumi vercel netlify fly flyctl heroku wrangler firebase railway vault ansible",
}
FAMILIES = {name: family for family, names in _BY_FAMILY.items() for name in names.split()}
SERVICE_FIRST = frozenset(("aws",))
"""The first word names a service, whatever else it might mean."""
OWN_WORK = frozenset(
    "pytest py.test tox nox nosetests jest vitest mocha playwright cypress rspec phpunit ruff black isort flake8 "
    "pylint mypy pyright autoflake pyupgrade coverage eslint prettier biome tsc vite webpack esbuild rollup next "
    "nuxt turbo jasmine karma ava stylelint rubocop yamllint markdownlint codespell bandit pydocstyle yapf "
    "ng expo gofmt goimports golangci-lint staticcheck rustc rustfmt rustup gcc g++ cc clang cmake ctest ninja bazel "
    "meson javac java swift xcodebuild flutter dart pod pre-commit husky lefthook sphinx-build mkdocs hugo jekyll "
    "pandoc sqlfluff shellcheck shfmt hadolint actionlint tflint sdk volta corepack jupyter nbstripout ffmpeg convert "
    "magick tldr apropos code cloc tokei hyperfine strip ast-grep sg semgrep sd ctags protoc buf ccache git-lfs "
    "conan vcpkg opam luarocks".split()
)
"""These act on the project's files or on a toolchain, whatever their words."""
_BY_IMPACT = {
    Impact.LOCAL: "kubectl config,helm repo,helm dependency,helm plugin,gcloud config,gcloud components,az config,"
    "az extension,aws configure,pulumi plugin,pulumi config,terraform workspace select,terraform workspace new,"
    "rails destroy,rails d,dotnet publish,dotnet remove,dotnet tool,dotnet sln,dotnet ef migrations,nx reset,"
    "adb kill-server,ollama stop,xcrun simctl shutdown,artisan config,artisan route,artisan view,artisan event,"
    "artisan optimize,watchman watch-del,watchman watch-del-all,minikube stop,supabase stop,vagrant halt,colima stop",
    Impact.CHANGE: "prisma db push,prisma migrate deploy,drizzle-kit push,dbmate up,goose up",
    Impact.DEPLOY: "helm rollback,kubectl rollout undo,vercel",
    Impact.GRANT: "cloudflared tunnel",
    Impact.PUBLISH: "dotnet nuget push,helm push",
    Impact.REMOVE: "helm un,terraform state push,terraform force-unlock",
    Impact.DESTROY: "flyway clean,prisma migrate reset,artisan migrate fresh,artisan migrate refresh,dbmate down,"
    "dbmate rollback,goose down,goose reset,migrate down,kubeadm reset,pulumi down,rabbitmqctl reset,restic prune,"
    "borg prune",
}
EXCEPTIONS = {command: impact for impact, commands in _BY_IMPACT.items() for command in commands.split(",")}
"""By the program and its first words. The longest match holds; a bare name, when it is given no words."""
PLACED_BY = {
    "kube": r"--(?:kube-)?context|--kubeconfig|--cluster",
    "aws": r"--profile",
    "gcloud": r"--project",
    "terraform": r"-var-file",
    "database": r" -h|--host|--url|://|\$\{|localhost",
}
"""With one of these, a command of that family says itself where it lands."""
