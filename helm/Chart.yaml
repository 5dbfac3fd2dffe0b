apiVersion: v2
name: skillrelay
description: Human-in-the-loop AI workflows in Slack and Teams threads
type: application
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.25.0-0"
