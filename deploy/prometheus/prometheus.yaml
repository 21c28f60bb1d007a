global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yaml]

scrape_configs:
  - job_name: emend
    # Compose answers a service's name with the address of each of its containers.
    dns_sd_configs:
      - {names: [worker, review], type: A, port: 8080, refresh_interval: 15s}
