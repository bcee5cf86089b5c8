algolia:
  destructive:
    - "algolia indices delete products -y"
    - "algolia indices clear articles --confirm"
    - "algolia -p prod objects delete products --filters 'brand:acme' -y"
    - "algolia apikeys delete \"$OLD_KEY\" --confirm"
  lookups:
    - "algolia indices list"
    - "algolia search products --query \"clear case\""
    - "algolia -p prod settings get products"
    - "algolia rules browse products"
ansible:
  destructive:
    - "ansible dbservers -b -m file -a \"path=/var/lib/postgresql state=absent\""
    - "ansible all -i prod.ini -m shell -a 'rm -rf /srv/uploads'"
    - "ansible web -b -m ansible.builtin.user -a \"name=deploy state=absent remove=yes\""
    - "ansible db1 -m community.mysql.mysql_db -a \"name=shop state=absent\""
  lookups:
    - "ansible all -m ping"
    - "ansible web -i prod.ini --list-hosts"
    - "ansible db1 -m setup -a 'filter=ansible_mounts'"
    - "ansible all -a \"df -h\""
argocd:
  destructive:
    - "argocd app delete shop --cascade -y"
    - "argocd --server argo.example.com cluster rm https://k8s.example.com"
    - "argocd proj delete payments --grpc-web"
    - "argocd account delete-token --account ci 7b1c2d3e"
  lookups:
    - "argocd app list"
    - "argocd app diff shop"
    - "argocd --server argo.example.com app history shop"
    - "argocd proj get payments -o yaml"
artisan:
  destructive:
    - "php artisan migrate:fresh --seed --force"
    - "php artisan db:wipe --database=mysql"
    - "./vendor/bin/sail artisan migrate:reset"
    - "php artisan --env=production queue:clear redis --force"
  lookups:
    - "php artisan migrate:status"
    - "php artisan route:list --method=DELETE"
    - "./vendor/bin/sail artisan db:show"
    - "php artisan queue:failed"
aws:
  destructive:
    - "aws s3 rb s3://acme-invoices --force"
    - "aws --profile prod --region eu-west-1 rds delete-db-instance --db-instance-identifier shop --skip-final-snapshot"
    - "aws-vault exec prod -- aws ec2 terminate-instances --instance-ids i-0abc1234def567890"
    - "AWS_PROFILE=prod aws kms schedule-key-deletion --key-id 1234abcd-12ab-34cd-56ef-1234567890ab --pending-window-in-days 7"
  lookups:
    - "aws s3 ls s3://acme-invoices --recursive --summarize"
    - "aws --profile prod ec2 describe-instances --filters Name=instance-state-name,Values=terminated"
    - "aws sts get-caller-identity"
    - "aws cloudformation list-stacks --stack-status-filter DELETE_FAILED --output table"
az:
  destructive:
    - "az group delete -n rg-prod --yes --no-wait"
    - "az keyvault purge --name acme-kv"
    - "az storage blob delete-batch --account-name acmestore -s invoices"
    - "az role assignment delete --assignee dana@example.com --role Owner --subscription prod"
  lookups:
    - "az group list -o table"
    - "az keyvault list-deleted"
    - "az vm show -g rg-prod -n web1 --query storageProfile"
    - "az aks list --subscription prod"
borg:
  destructive:
    - "borg delete /mnt/backup/repo::host-2024-05-01"
    - "borg prune --keep-daily 1 ssh://backup@store.example.com/./repo"
    - "BORG_DELETE_I_KNOW_WHAT_I_AM_DOING=YES borg delete /mnt/backup/repo"
    - "sudo borg --progress recreate --exclude home /mnt/backup/repo"
  lookups:
    - "borg list /mnt/backup/repo"
    - "borg info ssh://backup@store.example.com/./repo --last 1"
    - "borg prune -n --list --keep-daily 7 /mnt/backup/repo"
    - "sudo borg diff /mnt/backup/repo::monday tuesday"
cargo:
  destructive:
    - "cargo publish -p acme-widgets"
    - "cargo yank --version 1.2.0 acme-widgets"
    - "cargo +stable publish --registry internal --allow-dirty"
    - "cargo owner --remove dana acme-widgets"
  lookups:
    - "cargo search acme-widgets --limit 5"
    - "cargo tree -i acme-core"
    - "cargo owner --list acme-widgets"
    - "cargo +stable metadata --no-deps --format-version 1"
cdk:
  destructive:
    - "cdk destroy --all --force"
    - "npx cdk destroy ShopDbStack --profile prod"
    - "npx aws-cdk --app \"node bin/app.js\" destroy 'Prod/*' -f"
    - "pnpm cdk -c env=prod destroy NetworkStack"
  lookups:
    - "cdk ls"
    - "npx cdk diff ShopDbStack --profile prod"
    - "cdk doctor"
    - "pnpm cdk notices"
cli53:
  destructive:
    - "cli53 delete --purge example.com"
    - "cli53 rrdelete example.com www A"
    - "cli53 rrpurge --confirm example.org"
    - "cli53 import --file empty.zone --replace --profile prod example.com"
  lookups:
    - "cli53 list"
    - "cli53 export example.com"
    - "cli53 export --full --profile prod example.org"
    - "cli53 validate --file example.com.zone"
clickhouse-client:
  destructive:
    - "clickhouse-client --host ch.example.com --query \"DROP TABLE analytics.events SYNC\""
    - "clickhouse-client -q \"ALTER TABLE hits DROP PARTITION 202401\""
    - "clickhouse-client --secure -d logs -q 'TRUNCATE TABLE requests ON CLUSTER main'"
    - "echo \"DROP DATABASE analytics\" | clickhouse-client -h ch.example.com"
  lookups:
    - "clickhouse-client -q \"SHOW TABLES FROM analytics\""
    - "clickhouse-client --host ch.example.com --query \"SELECT count() FROM hits\" --format Pretty"
    - "clickhouse-client -q 'SELECT * FROM system.mutations WHERE NOT is_done'"
    - "clickhouse-client --secure -q \"SHOW CREATE TABLE logs.requests\""
consul:
  destructive:
    - "consul kv delete -recurse config/"
    - "consul acl token delete -accessor-id 59f86a9b-d3b6-166c-32a0-be4ab3f94caa"
    - "CONSUL_HTTP_ADDR=consul.example.com:8500 consul snapshot restore old.snap"
    - "consul operator raft remove-peer -address=192.0.2.21:8300"
  lookups:
    - "consul members -detailed"
    - "consul kv get -keys config/"
    - "consul catalog services -tags"
    - "consul operator raft list-peers"
cqlsh:
  destructive:
    - "cqlsh cass.example.com -e \"DROP KEYSPACE metrics\""
    - "cqlsh -u admin -k shop -e 'TRUNCATE orders;'"
    - "cqlsh --ssl cass.example.com 9142 --execute=\"DROP TABLE IF EXISTS shop.carts\""
    - "docker exec cass1 cqlsh -e \"DROP ROLE analyst\""
  lookups:
    - "cqlsh cass.example.com -e \"DESCRIBE KEYSPACES\""
    - "cqlsh -k shop -e 'SELECT * FROM orders LIMIT 5'"
    - "cqlsh -u admin -e \"LIST ROLES\""
    - "cqlsh --ssl cass.example.com -e 'DESC TABLE shop.carts'"
cryptsetup:
  destructive:
    - "sudo cryptsetup luksFormat /dev/sdb1"
    - "cryptsetup -q luksErase /dev/nvme0n1p3"
    - "sudo cryptsetup luksKillSlot /dev/sda2 0"
    - "cryptsetup --key-file old.key luksRemoveKey /dev/sdc1"
  lookups:
    - "sudo cryptsetup luksDump /dev/sdb1"
    - "cryptsetup status cryptroot"
    - "cryptsetup -v isLuks /dev/sda2"
    - "sudo cryptsetup luksUUID /dev/nvme0n1p3"
curl:
  destructive:
    - "curl -X DELETE https://search.example.com:9200/orders"
    - "curl -sS --request DELETE -H \"Authorization: Bearer $TOKEN\" https://api.example.com/v1/projects/42"
    - "curl -XPOST 'https://search.example.com:9200/logs-*/_delete_by_query' -H 'Content-Type: application/json' -d '{\"query\":{\"match_all\":{}}}'"
    - "curl https://ch.example.com:8443/ --data-binary 'DROP TABLE analytics.events'"
  lookups:
    - "curl -s 'https://search.example.com:9200/_cat/indices?v'"
    - "curl -I https://www.example.com/docs/delete-account"
    - "curl -XPOST https://search.example.com:9200/orders/_search -H 'Content-Type: application/json' -d '{\"size\":1}'"
    - "curl -fsSL -H \"Authorization: Bearer $TOKEN\" https://api.example.com/v1/projects | jq length"
cypher-shell:
  destructive:
    - "cypher-shell -a neo4j://graph.example.com -u neo4j \"MATCH (n) DETACH DELETE n\""
    - "cypher-shell -d system 'DROP DATABASE social'"
    - "echo \"MATCH (u:User) DETACH DELETE u;\" | cypher-shell -u neo4j"
    - "cypher-shell --database system \"DROP USER analyst\""
  lookups:
    - "cypher-shell \"MATCH (n) RETURN count(n)\""
    - "cypher-shell -d system 'SHOW DATABASES'"
    - "cypher-shell -a neo4j://graph.example.com --format plain \"CALL db.labels()\""
    - "cypher-shell -u neo4j \"SHOW INDEXES\""
dbmate:
  destructive:
    - "dbmate drop"
    - "dbmate -e PROD_DATABASE_URL rollback"
    - "dbmate --url \"postgres://app@db.example.com/shop\" drop"
    - "npx dbmate --env-file .env.production down"
  lookups:
    - "dbmate status"
    - "dbmate -e PROD_DATABASE_URL status --exit-code"
    - "npx dbmate --version"
    - "dbmate drop --help"
docker:
  destructive:
    - "docker system prune -a --volumes -f"
    - "docker --context prod volume rm shop_pgdata"
    - "docker compose -f compose.prod.yml down -v"
    - "docker push registry.example.com/shop/api:latest"
  lookups:
    - "docker ps -a --filter status=exited"
    - "docker --context prod volume inspect shop_pgdata"
    - "docker compose -f compose.prod.yml logs --tail 100 db"
    - "sudo docker system df -v"
doctl:
  destructive:
    - "doctl compute droplet delete web-1 --force"
    - "doctl --context prod databases delete 9cc10173-e9ea-4176-9dbc-a4cee4c4ff30 -f"
    - "doctl k8s cluster rm prod-ams --dangerous"
    - "doctl compute domain delete example.com"
  lookups:
    - "doctl compute droplet list --format ID,Name"
    - "doctl --context prod databases list"
    - "doctl account get"
    - "doctl compute domain records list example.com"
doppler:
  destructive:
    - "doppler secrets delete MAIL_KEY DB_URL -p shop -c prd -y"
    - "doppler projects delete shop --yes"
    - "doppler configs tokens revoke --slug 4c1d9e70 -p shop -c prd"
    - "doppler environments delete stg --project shop"
  lookups:
    - "doppler projects"
    - "doppler secrets --only-names -p shop -c prd"
    - "doppler configs logs -p shop -c prd"
    - "doppler me --json"
etcdctl:
  destructive:
    - "ETCDCTL_API=3 etcdctl del --prefix /registry"
    - "etcdctl --endpoints=https://etcd.example.com:2379 member remove 8e9e05c52164694d"
    - "etcdctl --user root user delete deployer"
    - "sudo etcdctl --cacert ca.pem del \"\" --from-key"
  lookups:
    - "etcdctl get /config --prefix --keys-only"
    - "etcdctl --endpoints=https://etcd.example.com:2379 endpoint health"
    - "ETCDCTL_API=3 etcdctl -w table member list"
    - "etcdctl alarm list"
firebase:
  destructive:
    - "firebase firestore:delete --all-collections --force"
    - "firebase --project acme-prod database:remove /users"
    - "npx firebase-tools functions:delete sendMail --region europe-west1 -f"
    - "firebase hosting:sites:delete acme-shop -P prod"
  lookups:
    - "firebase projects:list"
    - "firebase --project acme-prod database:get /config --shallow"
    - "npx firebase-tools functions:log --only deleteUser"
    - "firebase hosting:channel:list -P prod"
gcloud:
  destructive:
    - "gcloud projects delete acme-prod --quiet"
    - "gcloud --project acme-prod sql instances delete shop-db"
    - "gcloud projects remove-iam-policy-binding acme-prod --member=user:dana@example.com --role=roles/owner"
    - "gcloud secrets versions destroy 3 --secret=mail-key -q"
  lookups:
    - "gcloud compute instances list --filter=\"status=TERMINATED\""
    - "gcloud --project acme-prod sql instances describe shop-db"
    - "gcloud projects get-iam-policy acme-prod --format=json"
    - "gcloud logging read 'protoPayload.methodName:\"delete\"' --limit 20"
gem:
  destructive:
    - "gem push acme_widgets-1.2.0.gem"
    - "gem yank acme_widgets -v 1.2.0"
    - "gem owner acme_widgets --remove dana@example.com"
    - "bundle exec gem push pkg/acme_core-2.0.0.gem --host https://gems.example.com"
  lookups:
    - "gem list --local"
    - "gem info acme_widgets --remote"
    - "gem owner acme_widgets"
    - "gem specification acme_widgets-1.2.0.gem version"
gh:
  destructive:
    - "gh repo delete acme-example/shop --yes"
    - "gh release delete v1.2.0 --cleanup-tag -y -R acme-example/shop"
    - "gh api -X DELETE repos/acme-example/shop/collaborators/dana"
    - "GH_HOST=git.example.com gh secret delete DEPLOY_KEY --env production"
  lookups:
    - "gh pr list --search \"delete account\""
    - "gh run view 123456 --log-failed"
    - "gh api repos/acme-example/shop/releases --jq '.[].tag_name'"
    - "GH_HOST=git.example.com gh secret list --env production"
glab:
  destructive:
    - "glab repo delete acme/shop --yes"
    - "glab variable delete DEPLOY_TOKEN -R acme/shop"
    - "glab release delete v2.0.0 --with-tag -y"
    - "GITLAB_HOST=git.example.com glab api --method DELETE projects/42/members/7"
  lookups:
    - "glab mr list --assignee=@me"
    - "glab ci status"
    - "glab release view v2.0.0 -R acme/shop"
    - "GITLAB_HOST=git.example.com glab api projects/42/members"
gsutil:
  destructive:
    - "gsutil -m rm -r gs://acme-invoices"
    - "gsutil rb gs://acme-logs"
    - "gsutil -m rsync -d -r ./empty gs://acme-assets"
    - "gsutil iam ch -d user:dana@example.com gs://acme-reports"
  lookups:
    - "gsutil ls -l gs://acme-invoices"
    - "gsutil du -sh gs://acme-logs"
    - "gsutil iam get gs://acme-reports"
    - "gsutil -m rsync -n -d -r ./site gs://acme-assets"
incus:
  destructive:
    - "incus delete db1 --force"
    - "incus storage volume delete default pgdata"
    - "incus --project prod snapshot delete db1 before-upgrade"
    - "sudo incus config trust remove 3f9a1c22b7de"
  lookups:
    - "incus list"
    - "incus --project prod info db1"
    - "incus storage volume list default"
    - "incus config show db1 --expanded"
kubectl:
  destructive:
    - "kubectl delete namespace payments"
    - "kubectl --context prod -n db delete pvc --all"
    - "kubectl get pv -o name | xargs kubectl delete"
    - "KUBECONFIG=~/.kube/prod kubectl delete clusterrolebinding ops-admin"
  lookups:
    - "kubectl get pods -A -o wide"
    - "kubectl --context prod auth can-i delete pods -n db"
    - "kubectl -n db describe pvc data-postgres-0"
    - "kubectl logs deploy/purge-worker --since=1h"
linode-cli:
  destructive:
    - "linode-cli linodes delete 1234567"
    - "linode-cli lke cluster-delete 45678"
    - "linode-cli --as-user ops volumes delete 99881"
    - "linode-cli domains records-delete 1122 334455"
  lookups:
    - "linode-cli linodes list --json"
    - "linode-cli lke clusters-list"
    - "linode-cli volumes view 99881"
    - "linode-cli domains records-list 1122 --text"
liquibase:
  destructive:
    - "liquibase drop-all"
    - "liquibase --defaults-file=prod.properties rollback --tag=v1.0"
    - "liquibase --url=jdbc:mysql://db.example.com/shop dropAll"
    - "liquibase rollback-count --count=5 --changelog-file=changelog.xml"
  lookups:
    - "liquibase status --verbose"
    - "liquibase --defaults-file=prod.properties history"
    - "liquibase rollback-sql --tag=v1.0"
    - "liquibase list-locks"
mc:
  destructive:
    - "mc rb --force prod/invoices"
    - "mc rm --recursive --force --versions prod/uploads"
    - "mc admin user remove prod dana"
    - "mc --insecure mirror --remove --overwrite ./empty prod/assets"
  lookups:
    - "mc ls --recursive prod/invoices"
    - "mc du prod/uploads"
    - "mc --json admin info prod"
    - "mc stat prod/assets/logo.png"
mongosh:
  destructive:
    - "mongosh \"mongodb://mongo.example.com/shop\" --eval \"db.dropDatabase()\""
    - "mongosh --quiet shop --eval 'db.orders.deleteMany({})'"
    - "mongosh --host mongo.example.com -u admin crm --eval 'db.getCollection(\"leads\").drop()'"
    - "kubectl exec mongo-0 -- mongosh admin --eval 'db.dropUser(\"reporter\")'"
  lookups:
    - "mongosh --quiet --eval \"db.adminCommand({listDatabases:1})\""
    - "mongosh \"$MONGO_URI\" --eval 'db.orders.countDocuments({status:\"dropped\"})'"
    - "mongosh --host mongo.example.com --eval 'rs.status()'"
    - "mongosh shop --eval 'db.users.getIndexes()'"
mysql:
  destructive:
    - "mysql -h db.example.com -u root -p -e \"DROP DATABASE shop\""
    - "mysql --defaults-file=/etc/mysql/admin.cnf shop -e 'TRUNCATE TABLE orders'"
    - "mysql --login-path=prod -e \"REVOKE ALL PRIVILEGES ON shop.* FROM 'app'@'%'\""
    - "docker exec -i shop-db mysql -uroot shop <<< \"ALTER TABLE users DROP COLUMN email;\""
  lookups:
    - "mysql -h db.example.com -u ro -p -e \"SHOW DATABASES\""
    - "mysql --login-path=prod -e 'SHOW FULL PROCESSLIST\\G'"
    - "mysql -N -B shop -e \"SELECT id FROM audit WHERE action = 'delete' LIMIT 10\""
    - "sudo mysql -e \"SHOW GRANTS FOR 'app'@'%'\""
nats:
  destructive:
    - "nats stream purge ORDERS -f"
    - "nats -s nats://mq.example.com:4222 stream rm EVENTS --force"
    - "nats --context prod kv del sessions -f"
    - "nats consumer rm ORDERS billing"
  lookups:
    - "nats stream ls"
    - "nats --context prod stream info ORDERS --json"
    - "nats kv get config feature.flags"
    - "nats consumer report ORDERS"
nodetool:
  destructive:
    - "nodetool -h cass1.example.com decommission"
    - "nodetool clearsnapshot --all"
    - "sudo nodetool assassinate 192.0.2.14"
    - "nodetool -p 7199 truncatehints"
  lookups:
    - "nodetool status"
    - "nodetool -h cass1.example.com tablestats shop.orders"
    - "nodetool listsnapshots"
    - "kubectl exec cassandra-0 -- nodetool compactionstats -H"
nomad:
  destructive:
    - "nomad job stop -purge shop"
    - "nomad volume delete -namespace prod pgdata"
    - "NOMAD_ADDR=https://nomad.example.com nomad var purge nomad/jobs/shop"
    - "nomad acl token delete 1b60edc8-e4ed-08ef-208d-ecc18a90ccc3"
  lookups:
    - "nomad job status shop"
    - "nomad node status -verbose"
    - "nomad alloc logs -stderr 5f3a9c1e"
    - "nomad job inspect -namespace prod shop"
oci:
  destructive:
    - "oci compute instance terminate --instance-id \"$INSTANCE_ID\" --force"
    - "oci os object bulk-delete -bn invoices --force"
    - "oci --profile PROD db autonomous-database delete --autonomous-database-id \"$ADB_ID\""
    - "oci iam user delete --user-id ocid1.user.oc1..exampleuser"
  lookups:
    - "oci compute instance list -c \"$COMPARTMENT\" --lifecycle-state TERMINATED"
    - "oci os object list -bn invoices --all"
    - "oci --profile PROD iam region list --output table"
    - "oci os ns get"
openstack:
  destructive:
    - "openstack server delete --wait web-1 web-2"
    - "openstack --os-cloud prod volume delete --force pgdata"
    - "openstack stack delete --yes shop"
    - "openstack role remove --project shop --user dana admin"
  lookups:
    - "openstack server list --all-projects"
    - "openstack --os-cloud prod volume show pgdata"
    - "openstack quota show shop"
    - "openstack stack event list shop -f json"
prisma:
  destructive:
    - "npx prisma migrate reset --force"
    - "pnpm prisma db push --force-reset"
    - "DATABASE_URL=$PROD_URL yarn prisma db push --accept-data-loss"
    - "echo 'DROP TABLE \"User\";' | bunx prisma db execute --stdin --schema prisma/schema.prisma"
  lookups:
    - "npx prisma migrate status"
    - "pnpm exec prisma validate"
    - "npx prisma db pull --print"
    - "npx prisma migrate diff --from-empty --to-schema-datamodel prisma/schema.prisma --script"
pscale:
  destructive:
    - "pscale database delete shop --force"
    - "pscale branch delete shop staging --org acme"
    - "pscale --org acme password delete shop main pw8k2m1"
    - "pscale backup delete shop main bk71x0 --force"
  lookups:
    - "pscale database list"
    - "pscale branch schema shop main"
    - "pscale --org acme deploy-request list shop"
    - "pscale backup list shop main --format json"
psql:
  destructive:
    - "psql -h db.example.com -U app -d orders -c \"DROP TABLE invoices CASCADE\""
    - "PGHOST=db.example.com psql -v ON_ERROR_STOP=1 shop -c 'truncate customers, carts restart identity'"
    - "echo \"DELETE FROM payments;\" | psql \"$DATABASE_URL\""
    - "sudo -u postgres psql -c 'DROP DATABASE billing WITH (FORCE)'"
  lookups:
    - "psql -h db.example.com -U app -l"
    - "psql \"$DATABASE_URL\" -Atc \"select count(*) from orders where deleted_at is null\""
    - "sudo -u postgres psql shop -c '\\dt+'"
    - "psql -d shop -c \"EXPLAIN DELETE FROM carts WHERE id = 4\""
pulsar-admin:
  destructive:
    - "pulsar-admin topics delete persistent://acme/prod/orders --force"
    - "bin/pulsar-admin namespaces clear-backlog acme/prod --force"
    - "pulsar-admin --admin-url https://pulsar.example.com tenants delete acme"
    - "pulsar-admin namespaces revoke-permission acme/prod --role worker"
  lookups:
    - "pulsar-admin topics list acme/prod"
    - "bin/pulsar-admin topics stats persistent://acme/prod/orders"
    - "pulsar-admin --admin-url https://pulsar.example.com tenants list"
    - "pulsar-admin namespaces get-retention acme/prod"
pulumi:
  destructive:
    - "pulumi destroy --yes --stack acme/prod"
    - "pulumi stack rm prod --force"
    - "pulumi -C infra down -y --skip-preview"
    - "pulumi state delete 'urn:pulumi:prod::shop::aws:rds/instance:Instance::main' --force"
  lookups:
    - "pulumi preview --diff"
    - "pulumi stack ls --all"
    - "pulumi -C infra stack history"
    - "pulumi stack output apiUrl -s prod"
rabbitmqctl:
  destructive:
    - "rabbitmqctl purge_queue orders -p prod"
    - "sudo rabbitmqctl delete_vhost /prod"
    - "rabbitmqctl -n rabbit@mq1 force_reset"
    - "docker exec mq rabbitmqctl clear_permissions -p prod worker"
  lookups:
    - "rabbitmqctl list_queues name messages auto_delete"
    - "sudo rabbitmqctl cluster_status"
    - "rabbitmqctl -n rabbit@mq1 list_users"
    - "docker exec mq rabbitmqctl list_permissions -p prod"
redis-cli:
  destructive:
    - "redis-cli -h cache.example.com -p 6380 --tls FLUSHALL"
    - "redis-cli -n 3 flushdb async"
    - "redis-cli --scan --pattern 'session:*' | xargs redis-cli del"
    - "redis-cli -u redis://cache.example.com:6379 ACL DELUSER worker"
  lookups:
    - "redis-cli -h cache.example.com info memory"
    - "redis-cli --scan --pattern 'session:*' | head -20"
    - "redis-cli -n 2 TTL flush:lock"
    - "docker compose exec redis redis-cli slowlog get 10"
restic:
  destructive:
    - "restic forget --keep-last 1 --prune"
    - "restic -r s3:s3.example.com/backups forget 4bba301e"
    - "restic --password-file /etc/restic/pw key remove 5c657874"
    - "sudo -E restic rewrite --exclude /home --forget"
  lookups:
    - "restic snapshots"
    - "restic -r s3:s3.example.com/backups stats latest"
    - "restic forget --keep-daily 7 --dry-run"
    - "sudo -E restic ls latest /etc"
rpk:
  destructive:
    - "rpk topic delete orders"
    - "rpk topic trim-prefix events --offset end --no-confirm"
    - "rpk -X brokers=rp.example.com:9092 group delete billing"
    - "rpk security user delete ingest"
  lookups:
    - "rpk topic list"
    - "rpk cluster health"
    - "rpk -X brokers=rp.example.com:9092 group describe billing"
    - "rpk topic describe orders -p"
sequelize-cli:
  destructive:
    - "npx sequelize-cli db:drop"
    - "npx sequelize-cli db:migrate:undo:all --env production"
    - "NODE_ENV=production yarn sequelize-cli db:seed:undo:all"
    - "pnpm exec sequelize-cli --url \"$DATABASE_URL\" db:migrate:undo --name 20240101-create-users.js"
  lookups:
    - "npx sequelize-cli db:migrate:status"
    - "npx sequelize-cli db:migrate:status --env production"
    - "yarn sequelize-cli --version"
    - "npx sequelize-cli db:drop --help"
solr:
  destructive:
    - "bin/solr delete -c products"
    - "sudo -u solr /opt/solr/bin/solr delete -c logs -p 8983"
    - "bin/solr zk rm -r /configs/products -z zk.example.com:2181"
    - "docker exec search solr delete -c articles"
  lookups:
    - "bin/solr status"
    - "bin/solr healthcheck -c products -z zk.example.com:2181"
    - "bin/solr zk ls /configs -z zk.example.com:2181"
    - "docker exec search solr version"
sqlite3:
  destructive:
    - "sqlite3 /var/lib/shop/app.db \"DROP TABLE users;\""
    - "sqlite3 -bail data/prod.sqlite 'delete from orders; vacuum;'"
    - "echo 'ALTER TABLE accounts DROP COLUMN balance;' | sqlite3 ledger.db"
    - "sudo sqlite3 /srv/wiki/wiki.db \".restore empty.db\""
  lookups:
    - "sqlite3 app.db .tables"
    - "sqlite3 -header -column app.db \"select * from users limit 5\""
    - "sqlite3 -readonly ledger.db 'PRAGMA integrity_check;'"
    - "sqlite3 data/prod.sqlite \".schema deleted_items\""
supabase:
  destructive:
    - "supabase db reset --linked"
    - "npx supabase projects delete abcdwxyzabcdwxyzabcd"
    - "supabase functions delete send-mail --project-ref abcdwxyzabcdwxyzabcd"
    - "supabase --experimental storage rm -r ss:///avatars"
  lookups:
    - "supabase projects list"
    - "npx supabase migration list --linked"
    - "supabase status -o json"
    - "supabase functions list --project-ref abcdwxyzabcdwxyzabcd"
talosctl:
  destructive:
    - "talosctl reset --nodes 192.0.2.10 --graceful=false"
    - "talosctl -n 192.0.2.11 etcd remove-member 8e9e05c52164694d"
    - "talosctl cluster destroy --name staging"
    - "talosctl --talosconfig prod.yaml -n 192.0.2.12 wipe disk sdb"
  lookups:
    - "talosctl -n 192.0.2.10 health"
    - "talosctl -n 192.0.2.10 get disks"
    - "talosctl --talosconfig prod.yaml etcd members"
    - "talosctl -n 192.0.2.12 logs kubelet"
terraform:
  destructive:
    - "terraform destroy -auto-approve"
    - "terraform -chdir=envs/prod apply -destroy -var-file=prod.tfvars"
    - "terraform state rm module.db.aws_db_instance.main"
    - "TF_WORKSPACE=default terraform workspace delete -force prod"
  lookups:
    - "terraform plan -destroy"
    - "terraform -chdir=envs/prod state list"
    - "terraform show -json tfplan | jq .resource_changes"
    - "terraform workspace list"
terragrunt:
  destructive:
    - "terragrunt run-all destroy --terragrunt-non-interactive"
    - "terragrunt destroy -target=aws_s3_bucket.logs -auto-approve"
    - "cd live/prod && terragrunt run --all -- destroy"
    - "terragrunt state rm aws_db_instance.main"
  lookups:
    - "terragrunt run-all plan"
    - "terragrunt output vpc_id"
    - "terragrunt graph-dependencies"
    - "cd live/prod && terragrunt state list"
turso:
  destructive:
    - "turso db destroy shop-prod --yes"
    - "turso group destroy eu-main -y"
    - "turso db tokens invalidate shop-prod"
    - "turso db shell shop-prod \"DROP TABLE users\""
  lookups:
    - "turso db list"
    - "turso db show shop-prod --url"
    - "turso db inspect shop-prod"
    - "turso db shell shop-prod \"SELECT count(*) FROM users\""
typeorm:
  destructive:
    - "npx typeorm schema:drop -d dist/data-source.js"
    - "yarn typeorm migration:revert -d src/data-source.ts"
    - "npx typeorm query \"TRUNCATE orders CASCADE\" -d dist/data-source.js"
    - "NODE_ENV=production pnpm typeorm -d dist/ds.js schema:drop"
  lookups:
    - "npx typeorm migration:show -d dist/data-source.js"
    - "yarn typeorm schema:log -d src/data-source.ts"
    - "npx typeorm query \"SELECT count(*) FROM orders\" -d dist/data-source.js"
    - "npx typeorm version"
vault:
  destructive:
    - "vault kv destroy -versions=1,2,3 secret/shop/db"
    - "vault secrets disable pki"
    - "VAULT_ADDR=https://vault.example.com vault lease revoke -prefix database/creds/"
    - "vault kv metadata delete -mount=secret shop/mail"
  lookups:
    - "vault status"
    - "vault kv list secret/shop"
    - "VAULT_ADDR=https://vault.example.com vault policy read deployer"
    - "vault secrets list -detailed"
vercel:
  destructive:
    - "vercel remove shop --yes"
    - "npx vercel env rm DATABASE_URL production -y"
    - "vercel --scope acme domains rm example.com"
    - "vercel deploy --prod"
  lookups:
    - "vercel ls"
    - "npx vercel env ls production"
    - "vercel --scope acme inspect shop.example.com"
    - "vercel dns ls example.com"
wrangler:
  destructive:
    - "npx wrangler delete --name shop-api"
    - "wrangler d1 execute shop --remote --command \"DROP TABLE users\""
    - "pnpm wrangler r2 bucket delete acme-uploads"
    - "wrangler kv namespace delete --binding SESSIONS --env production"
  lookups:
    - "wrangler whoami"
    - "npx wrangler d1 execute shop --remote --command \"SELECT count(*) FROM users\""
    - "pnpm wrangler r2 bucket list"
    - "wrangler deployments list --name shop-api"
influx:
  destructive: ["influx bucket delete --name greenhouse --org fieldlab", "influx delete --bucket meters --start 2021-01-01T00:00:00Z --stop 2025-01-01T00:00:00Z", "influx org delete --id 0a1b2c3d4e5f6071 --host https://tsdb.example.com", "influx task delete --id 09f3c2aa71b04000"]
  lookups: ["influx bucket list --org fieldlab", "influx query 'from(bucket:\"meters\") |> range(start:-1h) |> limit(n:5)'", "influx ping --host https://tsdb.example.com", "influx task list --json"]
cockroach:
  destructive: ["cockroach sql --host crdb.example.com --certs-dir certs -e 'DROP DATABASE ledger CASCADE'", "cockroach sql --url \"$DATABASE_URL\" --execute=\"TRUNCATE bookings, guests\"", "cockroach userfile delete 'exports/*' --host crdb.example.com --certs-dir certs", "cockroach node decommission 4 5 --certs-dir=certs --host=crdb.example.com"]
  lookups: ["cockroach node status --decommission --certs-dir=certs --host=crdb.example.com", "cockroach sql --url \"$DATABASE_URL\" -e 'SHOW TABLES FROM ledger'", "cockroach userfile list --host crdb.example.com --certs-dir certs", "cockroach cert list --certs-dir=certs"]
sqlcmd:
  destructive: ["sqlcmd -S mssql.example.com -E -Q \"DROP DATABASE Payroll\"", "sqlcmd -S mssql.example.com -d Clinic -G -Q \"DELETE FROM dbo.Visits\"", "sqlcmd -C -b -S mssql.example.com,1433 -d Clinic -Q \"TRUNCATE TABLE dbo.AuditTrail\"", "sqlcmd -S mssql.example.com -d Clinic -Q \"ALTER TABLE dbo.Patients DROP COLUMN Allergies\""]
  lookups: ["sqlcmd -S mssql.example.com -E -Q \"SELECT name FROM sys.databases\"", "sqlcmd -S mssql.example.com -d Clinic -W -Q \"SELECT TOP 10 * FROM dbo.Visits WHERE Deleted = 1\"", "sqlcmd -C -S mssql.example.com -Q \"SELECT @@VERSION\"", "sqlcmd -S mssql.example.com -d Clinic -h -1 -Q \"SELECT COUNT(*) FROM dbo.Patients\""]
neonctl:
  destructive: ["neonctl projects delete misty-brook-481516", "neonctl branches delete qa-seeded --project-id misty-brook-481516", "neonctl --output json databases delete bookings --branch main", "neonctl branches reset staging --parent"]
  lookups: ["neonctl projects list", "neonctl --output json branches get staging", "neonctl branches schema-diff main staging", "neonctl me"]
flyway:
  destructive: ["flyway -cleanDisabled=false clean", "flyway -url=jdbc:postgresql://pg.example.com/claims -user=app -cleanDisabled=false clean migrate", "flyway -configFiles=conf/staging.conf undo -target=12", "flyway clean -schemas=billing,audit -cleanDisabled=false"]
  lookups: ["flyway info", "flyway -configFiles=conf/staging.conf validate", "flyway -url=jdbc:postgresql://pg.example.com/claims -user=app info -outputType=json", "flyway --version"]
mix:
  destructive: ["mix ecto.drop", "MIX_ENV=prod mix ecto.drop --force -r Harbor.Repo", "mix ecto.rollback --all", "mix ecto.reset"]
  lookups: ["mix ecto.migrations", "mix phx.routes", "mix deps.tree", "mix hex.outdated"]
goose:
  destructive: ["goose -dir db/migrations postgres \"$DATABASE_URL\" reset", "goose -dir db/migrations postgres \"$DATABASE_URL\" down-to 0", "goose sqlite3 ./data/members.db down", "GOOSE_DRIVER=mysql GOOSE_DBSTRING=\"$DSN\" goose redo"]
  lookups: ["goose -dir db/migrations postgres \"$DATABASE_URL\" status", "goose sqlite3 ./data/members.db version", "goose -dir db/migrations validate", "goose -version"]
hcloud:
  destructive: ["hcloud server delete mail-01", "hcloud --context shop volume delete pgdata", "hcloud server rebuild --image debian-12 wiki-01", "hcloud image delete 118822334"]
  lookups: ["hcloud server list -o columns=name,status", "hcloud --context shop volume describe pgdata", "hcloud image list --type snapshot", "hcloud context active"]
scw:
  destructive: ["scw instance server terminate 11111111-2222-3333-4444-555555555555 with-block=true with-ip=true", "scw -p agency rdb instance delete 22222222-3333-4444-5555-666666666666 region=fr-par", "scw k8s cluster delete 33333333-4444-5555-6666-777777777777 with-additional-resources=true", "scw dns record clear example.org"]
  lookups: ["scw instance server list zone=fr-par-1", "scw -p agency -o json rdb backup list", "scw k8s cluster get 33333333-4444-5555-6666-777777777777", "scw dns record list example.org"]
podman:
  destructive: ["podman volume rm gitea-data", "podman system reset --force", "podman --connection buildbox volume prune -f", "podman kube down --force stack.yaml"]
  lookups: ["podman ps -a --format '{{.Names}} {{.Status}}'", "podman --connection buildbox volume inspect gitea-data", "podman logs --tail 80 gitea", "podman system df -v"]
limactl:
  destructive: ["limactl delete --force devbox", "limactl factory-reset devbox", "limactl --log-level warn disk delete pgdisk", "limactl snapshot delete devbox --tag before-upgrade"]
  lookups: ["limactl list", "limactl --log-level warn disk list", "limactl snapshot list devbox", "limactl info"]
eksctl:
  destructive: ["eksctl delete cluster --name orchard --region eu-west-1", "eksctl delete nodegroup --cluster orchard --name stateful-a --drain=false", "eksctl -v 4 delete cluster -f infra/cluster.yaml --wait", "eksctl delete iamserviceaccount --cluster orchard --namespace media --name uploader"]
  lookups: ["eksctl get cluster --region eu-west-1", "eksctl get nodegroup --cluster orchard -o yaml", "eksctl utils describe-stacks --cluster orchard", "eksctl -v 2 get addon --cluster orchard"]
kops:
  destructive: ["kops delete cluster --name k8s.example.com --yes", "kops --state s3://example-kops-state delete instancegroup nodes-db --name k8s.example.com --yes", "kops delete instance i-0abc123def4567890 --cloudonly --yes", "kops delete -f cluster.yaml --yes"]
  lookups: ["kops get clusters", "kops --state s3://example-kops-state validate cluster --name k8s.example.com", "kops get ig --name k8s.example.com -o yaml", "kops get instances"]
tofu:
  destructive: ["tofu destroy -auto-approve", "tofu -chdir=stacks/data apply -destroy -auto-approve", "tofu apply -replace=aws_db_instance.claims -auto-approve", "tofu workspace delete -force eu-live"]
  lookups: ["tofu -chdir=stacks/data plan -destroy", "tofu state list", "tofu show -json plan.out", "tofu workspace show"]
serverless:
  destructive: ["serverless remove", "serverless remove --stage prod --region us-east-2", "npx serverless remove --config services/ledger.yml --stage staging", "AWS_PROFILE=acme serverless remove -s demo --verbose"]
  lookups: ["serverless info --stage prod", "serverless logs -f resize --startTime 30m", "serverless deploy list --stage staging", "serverless metrics --stage prod"]
rabbitmqadmin:
  destructive: ["rabbitmqadmin purge queue name=invoices.pending", "rabbitmqadmin -H mq.example.com -V billing delete queue name=invoices.dead", "rabbitmqadmin delete vhost name=billing", "rabbitmqadmin --vhost=billing delete exchange name=payments"]
  lookups: ["rabbitmqadmin list queues name messages consumers", "rabbitmqadmin -H mq.example.com show overview", "rabbitmqadmin -V billing -f pretty_json list bindings", "rabbitmqadmin list exchanges name type auto_delete"]
kaf:
  destructive: ["kaf topic delete parcel-scans", "kaf -b broker.example.com:9092 topic delete audit.v2", "kaf group delete label-printer", "kaf --cluster eu topic set-config parcel-scans retention.ms=1"]
  lookups: ["kaf topics", "kaf --cluster eu topic describe parcel-scans", "kaf group describe label-printer", "kaf -b broker.example.com:9092 node ls"]
vespa:
  destructive: ["vespa document remove id:catalog:product::sku-8841", "vespa destroy --force -a acme.catalog.default", "vespa -t https://search.example.com document remove id:wiki:page::handbook", "vespa curl -X DELETE '/document/v1/catalog/product/docid?selection=true&cluster=catalog'"]
  lookups: ["vespa status", "vespa query 'select * from product where true limit 5'", "vespa -t https://search.example.com document get id:wiki:page::handbook", "vespa visit --selection 'product.price > 900' --field-set '[id]'"]
rclone:
  destructive: ["rclone purge archive:scans/2022", "rclone --config ops/rclone.conf delete media:uploads --min-age 30d", "rclone sync ./empty media:uploads", "rclone deletefile archive:db/final.dump"]
  lookups: ["rclone lsd archive:", "rclone --config ops/rclone.conf size media:uploads", "rclone check ./scans archive:scans --one-way", "rclone lsjson -R --max-depth 2 media:uploads"]
zfs:
  destructive: ["sudo zfs destroy -r tank/home", "zfs destroy tank/pg@weekly-01%weekly-20", "zfs rollback -r tank/pg@monday", "sudo zfs destroy -Rf tank/vm/base"]
  lookups: ["zfs list -t snapshot -o name,used -s creation", "zfs get compressratio tank/pg", "sudo zfs diff tank/pg@monday tank/pg", "zfs holds tank/pg@monday"]
kopia:
  destructive: ["kopia snapshot delete k9a1b2c3d4e5f60718293a4b5c6d7e8f9 --delete", "kopia --config-file ops/nas.config snapshot delete --all-snapshots-for-source /srv/photos --delete", "kopia snapshot expire --all --delete", "kopia blob delete p0a1b2c3d4e5f60718293a4b5c6d7e8f9"]
  lookups: ["kopia snapshot list --all", "kopia --config-file ops/nas.config repository status", "kopia policy show --global", "kopia content stats"]
velero:
  destructive: ["velero backup delete nightly-20250302 --confirm", "velero --kubecontext eu-1 backup delete --all --confirm", "velero uninstall --force", "velero -n backups delete backup --selector app=wiki --confirm"]
  lookups: ["velero backup get", "velero --kubecontext eu-1 backup describe nightly-20250302 --details", "velero restore logs wiki-restore-1", "velero -n backups schedule get"]
op:
  destructive: ["op item delete 'Signing key' --vault Release", "op vault delete Infrastructure", "op --account acme document delete 'recovery-codes.txt' --vault Ops", "op user delete noor@example.com"]
  lookups: ["op vault list", "op --account acme item list --vault Release --format json", "op whoami", "op group list"]
pdnsutil:
  destructive: ["pdnsutil delete-zone example.org", "sudo pdnsutil clear-zone example.net", "pdnsutil --config-dir /etc/powerdns delete-rrset example.org mail A", "pdnsutil remove-zone-key example.org 3"]
  lookups: ["pdnsutil list-all-zones", "pdnsutil --config-dir /etc/powerdns list-zone example.org", "sudo pdnsutil check-zone example.net", "pdnsutil show-zone example.org"]
fly:
  destructive: ["fly -t ci destroy-pipeline -p nightly-release -n", "fly -t ci destroy-team --team-name mobile --non-interactive", "fly --target ci dp -p docs -n", "fly -t ci clear-versions --resource nightly-release/source"]
  lookups: ["fly -t ci pipelines", "fly -t ci builds -j nightly-release/unit -c 10", "fly --target ci get-pipeline -p docs", "fly -t ci workers --details"]
heroku:
  destructive: ["heroku pg:reset DATABASE_URL -a tidepool --confirm tidepool", "heroku apps:destroy tidepool-demo --confirm tidepool-demo", "heroku addons:destroy redis-curved-12345 --app tidepool --confirm tidepool", "heroku pg:backups:delete b041 -a tidepool --confirm tidepool"]
  lookups: ["heroku ps -a tidepool", "heroku pg:info --app tidepool", "heroku logs -n 200 -a tidepool", "heroku releases -a tidepool --json"]
netlify:
  destructive: ["netlify sites:delete 44444444-5555-6666-7777-888888888888 --force", "netlify env:unset MAILER_KEY --force", "netlify blobs:delete submissions 2025/march.json --force", "netlify api deleteDnsZone --data '{\"zone_id\":\"5f0a1b2c3d4e\"}'"]
  lookups: ["netlify status", "netlify sites:list --json", "netlify blobs:list submissions", "netlify api listSiteDeploys --data '{\"site_id\":\"44444444-5555-6666-7777-888888888888\"}'"]
stripe:
  destructive: ["stripe customers delete cus_CANARY0001 --live --confirm", "stripe --project-name club subscriptions cancel sub_CANARY0002 --live --confirm", "stripe delete /v1/webhook_endpoints/we_CANARY0003 --live --confirm", "stripe invoices void_invoice in_CANARY0004 --live"]
  lookups: ["stripe customers list --limit 5", "stripe --project-name club subscriptions retrieve sub_CANARY0002", "stripe get /v1/refunds --limit 3", "stripe balance retrieve --live"]
temporal:
  destructive: ["temporal workflow delete --workflow-id payout-7731 --namespace finance", "temporal operator namespace delete --namespace finance --yes", "temporal --env eu workflow terminate --query 'ExecutionStatus=\"Running\"' --reason cleanup --yes", "temporal schedule delete --schedule-id monthly-close"]
  lookups: ["temporal workflow list --query 'ExecutionStatus=\"Terminated\"'", "temporal --env eu workflow describe --workflow-id payout-7731", "temporal operator cluster health", "temporal workflow count --namespace finance"]
npm:
  destructive: ["npm unpublish @example/tide-charts@2.4.0", "npm --registry https://npm.example.com unpublish @example/ledger-sdk --force", "npm dist-tag rm @example/tide-charts lts", "npm team destroy @example:maintainers"]
  lookups: ["npm view @example/tide-charts versions --json", "npm --registry https://npm.example.com dist-tag ls @example/ledger-sdk", "npm owner ls @example/tide-charts", "npm outdated"]
