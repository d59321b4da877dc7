from kube_resize_exporter.cli import main

main()
