# clusterctl takes an empty default for none at all. A space is one, and YAML then trims it.
- op: replace
  path: /spec/template/spec/containers/0/args/6
  value: --namespace=${LABEL_SYNC_NAMESPACE:= }
- op: replace
  path: /spec/template/spec/containers/0/args/7
  value: --watch-filter=${LABEL_SYNC_WATCH_FILTER:= }
- op: replace
  path: /spec/template/spec/containers/0/args/8
  value: --core-head-start=${LABEL_SYNC_CORE_HEAD_START:=2s}
- op: replace
  path: /spec/template/spec/containers/0/args/9
  value: --logging-format=${LABEL_SYNC_LOGGING_FORMAT:=text}
- op: replace
  path: /spec/template/spec/containers/0/args/10
  value: --dry-run=${LABEL_SYNC_DRY_RUN:=false}
- op: replace
  path: /spec/template/spec/containers/0/args/11
  value: --deletion-grace=${LABEL_SYNC_DELETION_GRACE:=5s}
- op: replace
  path: /spec/template/spec/containers/0/args/12
  value: --write-autoscaler-hints=${LABEL_SYNC_WRITE_AUTOSCALER_HINTS:=false}
