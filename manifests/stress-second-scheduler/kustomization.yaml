# The stress namespace, opted in to the second scheduler.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../stress]
components: [../components/opt-in]
