apiVersion: v2
name: nodefit
description: What an accelerator job on AWS will get, before you submit it
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.29.0-0"
