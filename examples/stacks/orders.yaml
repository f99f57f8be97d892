# A queue, and a ConfigMap that holds its address:
#   wherefore apply -f examples/stacks/orders.yaml
apiVersion: wherefore.dev/v1
kind: Stack
metadata:
  name: orders
spec:
  region: us-west-2
  parameters:
    RetentionSeconds: 86400
  tags:
    team: shop
  template:
    Parameters:
      RetentionSeconds:
        Type: Number
    Resources:
      Queue:
        Type: AWS::SQS::Queue
        Properties:
          MessageRetentionPeriod: !Ref RetentionSeconds
    Outputs:
      QueueUrl:
        Value: !Ref Queue
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: orders
data:
  queueUrl: ${stack:orders.QueueUrl}
