AWSTemplateFormatVersion: "2010-09-09"
Description: Collmbo on Fargate, with the mcp-proxy sidecar and PostgreSQL. See docs/deployment.md.

Parameters:
  SecretArn:
    Type: String
    AllowedPattern: arn:[^:]+:secretsmanager:[^:]+:\d{12}:secret:.+-[A-Za-z0-9]{6}
    ConstraintDescription: must be the secret's full ARN, with its six-character suffix
    Description: A JSON secret with the keys SLACK_BOT_TOKEN, SLACK_APP_TOKEN and SECRET_KEY.
  VpcId:
    Type: AWS::EC2::VPC::Id
  SubnetIds:
    Type: List<AWS::EC2::Subnet::Id>
    Description: Subnets in at least two zones, with a way out to the internet.
  AssignPublicIp:
    Type: String
    AllowedValues: [ENABLED, DISABLED]
    Default: ENABLED
    Description: DISABLED for private subnets behind NAT.
  LlmModel:
    Type: String
    MinLength: 1
    Description: LLM_MODEL, any LiteLLM model.
  LitellmModelType:
    Type: String
    Default: ""
    Description: LITELLM_MODEL_TYPE, the real model behind an alias or ARN.
  ModelKeyName:
    Type: String
    AllowedPattern: "[A-Z0-9_]*"
    Default: ""
    Description: The key in the secret that holds the provider's API key, such as OPENAI_API_KEY.
  BedrockModelId:
    Type: String
    AllowedPattern: ([^./]+\.[^./]+(\.\d[^/]*)?|\*)?
    ConstraintDescription: must be a foundation model's id, without a prefix such as bedrock/ or us.
    Default: ""
    Description: The foundation model that the task role may invoke, without a region prefix. May hold *.
  McpConfig:
    Type: String
    AllowedValues: [none, secret]
    Default: none
    Description: With "secret", more servers come from the key MCP_CONFIG in the secret.
  McpReadOnlyTools:
    Type: String
    Default: ""
    Description: More server/tool patterns that run without approval.
  AdminUsers:
    Type: String
    Default: ""
    Description: ADMIN_USERS, as Slack user ids.
  Policy:
    Type: String
    Default: ""
    Description: The policy's YAML, up to 4,096 bytes. With "secret", it comes from the key POLICY in the secret.
  Settings:
    Type: String
    Default: ""
    Description: Any other settings, as the lines of a .env file. With "secret", they come from the key DOTENV in the secret.
  Database:
    Type: String
    AllowedValues: [create, secret]
    Default: create
    Description: Create an RDS PostgreSQL, or use your own from the key DATABASE_URL in the secret.
  DatabaseClientGroup:
    Type: String
    AllowedPattern: (sg-[0-9a-f]+)?
    Default: ""
    Description: A security group that your own database lets in. The tasks join it.
  DatabaseClass:
    Type: String
    Default: db.t4g.small
  DatabaseMultiAz:
    Type: String
    AllowedValues: ["true", "false"]
    Default: "false"
  SignInDomain:
    Type: String
    AllowedPattern: "[a-z0-9.-]*"
    Default: ""
    Description: A domain name of yours. With it, a load balancer serves the sign-in pages of personal servers.
  CertificateArn:
    Type: String
    Default: ""
    Description: With SignInDomain, its certificate in ACM.
  PublicSubnetIds:
    Type: CommaDelimitedList
    Default: ""
    Description: With SignInDomain, public subnets for the load balancer, in the same zones as SubnetIds.
  Tasks:
    Type: Number
    MinValue: 0
    MaxValue: 4
    Default: 1
    Description: A deploy doubles this for a while, and Slack allows an app ten connections.
  Architecture:
    Type: String
    AllowedValues: [X86_64, ARM64]
    Description: Set by ecs/deploy.
  RepositoryName:
    Type: String
    Description: Set by ecs/deploy.
  BotImage:
    Type: String
    Description: Set by ecs/deploy.
  SidecarImage:
    Type: String
    Description: Set by ecs/deploy.

Conditions:
  CreatesDatabase: !Equals [!Ref Database, create]
  BringsDatabase: !Equals [!Ref Database, secret]
  HasClientGroup: !Not [!Equals [!Ref DatabaseClientGroup, ""]]
  HasMcpConfig: !Equals [!Ref McpConfig, secret]
  PolicyInSecret: !Equals [!Ref Policy, secret]
  SettingsInSecret: !Equals [!Ref Settings, secret]
  HasModelKey: !Not [!Equals [!Ref ModelKeyName, ""]]
  HasEntry: !Not [!Equals [!Ref SignInDomain, ""]]
  UsesBedrock: !Not [!Equals [!Ref BedrockModelId, ""]]

Resources:
  Cluster:
    Type: AWS::ECS::Cluster
    Properties:
      ClusterName: !Ref AWS::StackName
      Tags:
        - { Key: GuardDutyManaged, Value: "true" }

  Service:
    Type: AWS::ECS::Service
    # ECS refuses a target group that no rule uses yet, and DependsOn can't be conditional.
    Metadata:
      After: !If [HasEntry, !Ref SignInRule, ""]
    Properties:
      LoadBalancers: !If
        - HasEntry
        - [{ ContainerName: bot, ContainerPort: 8080, TargetGroupArn: !Ref SignInTargets }]
        - []
      HealthCheckGracePeriodSeconds: !If [HasEntry, 240, !Ref AWS::NoValue]
      ServiceName: collmbo
      Cluster: !Ref Cluster
      TaskDefinition: !Ref Task
      DesiredCount: !Ref Tasks
      LaunchType: FARGATE
      PlatformVersion: 1.4.0
      DeploymentConfiguration:
        MinimumHealthyPercent: 100
        MaximumPercent: 200
        DeploymentCircuitBreaker: { Enable: true, Rollback: true }
      NetworkConfiguration:
        AwsvpcConfiguration:
          AssignPublicIp: !Ref AssignPublicIp
          Subnets: !Ref SubnetIds
          SecurityGroups:
            - !Ref TaskSecurityGroup
            - !If [HasClientGroup, !Ref DatabaseClientGroup, !Ref AWS::NoValue]

  Task:
    Type: AWS::ECS::TaskDefinition
    Properties:
      Family: !Ref AWS::StackName
      RequiresCompatibilities: [FARGATE]
      NetworkMode: awsvpc
      RuntimePlatform: { OperatingSystemFamily: LINUX, CpuArchitecture: !Ref Architecture }
      Cpu: "1024"
      # The containers' limits leave 256 MiB of this to GuardDuty's agent, which may take 128 MB.
      Memory: "3072"
      ExecutionRoleArn: !GetAtt ExecutionRole.Arn
      TaskRoleArn: !GetAtt TaskRole.Arn
      ContainerDefinitions:
        - Name: bot
          Image: !Ref BotImage
          Essential: true
          Memory: 2048
          # ECS stops them in the opposite order, so calls in flight keep their sidecar.
          DependsOn:
            - { ContainerName: mcp-proxy, Condition: HEALTHY }
          StopTimeout: 120
          PortMappings:
            - !If [HasEntry, { ContainerPort: 8080 }, !Ref AWS::NoValue]
          Environment:
            - { Name: LLM_MODEL, Value: !Ref LlmModel }
            - { Name: LITELLM_MODEL_TYPE, Value: !Ref LitellmModelType }
            - { Name: ADMIN_USERS, Value: !Ref AdminUsers }
            - !If [PolicyInSecret, !Ref AWS::NoValue, { Name: POLICY, Value: !Ref Policy }]
            - !If [SettingsInSecret, !Ref AWS::NoValue, { Name: DOTENV, Value: !Ref Settings }]
            - Name: MCP_SERVER_URL
              Value: http://127.0.0.1:8000/servers/fetch/mcp|http://127.0.0.1:8000/servers/aws-docs/mcp
            # The AWS Documentation tools only read, but don't say so.
            - { Name: MCP_READ_ONLY_TOOLS, Value: !Sub "aws-docs/* ${McpReadOnlyTools}" }
            - { Name: HOST, Value: !If [HasEntry, 0.0.0.0, 127.0.0.1] }
            - !If [HasEntry, { Name: PUBLIC_URL, Value: !Sub "https://${SignInDomain}" }, !Ref AWS::NoValue]
            - { Name: PORT, Value: "8080" }
            - !If
              - CreatesDatabase
              - Name: DATABASE_URL
                Value: !Sub postgresql://collmbo@${Postgres.Endpoint.Address}:${Postgres.Endpoint.Port}/collmbo?sslmode=verify-full&sslrootcert=/etc/ssl/rds.pem
              - !Ref AWS::NoValue
          Secrets:
            - { Name: SLACK_BOT_TOKEN, ValueFrom: !Sub "${SecretArn}:SLACK_BOT_TOKEN::" }
            - { Name: SLACK_APP_TOKEN, ValueFrom: !Sub "${SecretArn}:SLACK_APP_TOKEN::" }
            - { Name: SECRET_KEY, ValueFrom: !Sub "${SecretArn}:SECRET_KEY::" }
            - !If
              - CreatesDatabase
              - { Name: PGPASSWORD, ValueFrom: !Ref PostgresPassword }
              - !Ref AWS::NoValue
            - !If
              - BringsDatabase
              - { Name: DATABASE_URL, ValueFrom: !Sub "${SecretArn}:DATABASE_URL::" }
              - !Ref AWS::NoValue
            - !If
              - HasModelKey
              - { Name: !Ref ModelKeyName, ValueFrom: !Sub "${SecretArn}:${ModelKeyName}::" }
              - !Ref AWS::NoValue
            - !If
              - HasMcpConfig
              - { Name: MCP_CONFIG, ValueFrom: !Sub "${SecretArn}:MCP_CONFIG::" }
              - !Ref AWS::NoValue
            - !If
              - PolicyInSecret
              - { Name: POLICY, ValueFrom: !Sub "${SecretArn}:POLICY::" }
              - !Ref AWS::NoValue
            - !If
              - SettingsInSecret
              - { Name: DOTENV, ValueFrom: !Sub "${SecretArn}:DOTENV::" }
              - !Ref AWS::NoValue
          # A release must be ready once before it replaces the old one. After that it need only be
          # alive, because a new task would mend neither Slack nor the database.
          HealthCheck:
            Command:
              - CMD
              - python
              - -c
              - >-
                import pathlib, urllib.request as r;
                mark = pathlib.Path('.collmbo/was-ready');
                direct = r.build_opener(r.ProxyHandler({}));
                direct.open('http://127.0.0.1:8080/' + ('healthz' if mark.exists() else 'readyz'));
                mark.touch()
            Interval: 15
            Timeout: 10
            Retries: 4
            StartPeriod: 60
          LinuxParameters:
            Capabilities: { Drop: [ALL] }
          LogConfiguration:
            LogDriver: awslogs
            Options:
              awslogs-group: !Ref Logs
              awslogs-region: !Ref AWS::Region
              awslogs-stream-prefix: ecs
              mode: non-blocking
        - Name: mcp-proxy
          Image: !Ref SidecarImage
          Essential: true
          Memory: 768
          HealthCheck:
            Command: [CMD, python, health.py, "http://127.0.0.1:8000/status"]
            Interval: 15
            Timeout: 10
            Retries: 8
            StartPeriod: 60
          LinuxParameters:
            InitProcessEnabled: true
            Capabilities: { Drop: [ALL] }
          LogConfiguration:
            LogDriver: awslogs
            Options:
              awslogs-group: !Ref Logs
              awslogs-region: !Ref AWS::Region
              awslogs-stream-prefix: ecs
              mode: non-blocking

  TaskSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: The tasks. Socket Mode needs no inbound port.
      VpcId: !Ref VpcId

  EntrySecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Condition: HasEntry
    Properties:
      GroupDescription: The load balancer.
      VpcId: !Ref VpcId
      SecurityGroupIngress:
        - { IpProtocol: tcp, FromPort: 443, ToPort: 443, CidrIp: 0.0.0.0/0 }

  EntryToTasks:
    Type: AWS::EC2::SecurityGroupIngress
    Condition: HasEntry
    Properties:
      GroupId: !Ref TaskSecurityGroup
      SourceSecurityGroupId: !Ref EntrySecurityGroup
      IpProtocol: tcp
      FromPort: 8080
      ToPort: 8080

  # Keep its access log off: a callback's query holds an authorization code.
  Entry:
    Type: AWS::ElasticLoadBalancingV2::LoadBalancer
    Condition: HasEntry
    # PublicSubnetIds is empty by default, when this is not made.
    Metadata:
      cfn-lint: { config: { ignore_checks: [W1030] } }
    Properties:
      Scheme: internet-facing
      Subnets: !Ref PublicSubnetIds
      SecurityGroups: [!Ref EntrySecurityGroup]

  EntryListener:
    Type: AWS::ElasticLoadBalancingV2::Listener
    Condition: HasEntry
    Properties:
      LoadBalancerArn: !Ref Entry
      Protocol: HTTPS
      Port: 443
      SslPolicy: ELBSecurityPolicy-TLS13-1-2-2021-06
      Certificates: [{ CertificateArn: !Ref CertificateArn }]
      DefaultActions:
        - { Type: fixed-response, FixedResponseConfig: { StatusCode: "404" } }

  SignInRule:
    Type: AWS::ElasticLoadBalancingV2::ListenerRule
    Condition: HasEntry
    Properties:
      ListenerArn: !Ref EntryListener
      Priority: 1
      Conditions:
        - { Field: path-pattern, Values: [/oauth/callback, /oauth/client.json] }
      Actions:
        - { Type: forward, TargetGroupArn: !Ref SignInTargets }

  SignInTargets:
    Type: AWS::ElasticLoadBalancingV2::TargetGroup
    Condition: HasEntry
    Properties:
      VpcId: !Ref VpcId
      TargetType: ip
      Protocol: HTTP
      Port: 8080
      HealthCheckPath: /healthz
      TargetGroupAttributes:
        - { Key: deregistration_delay.timeout_seconds, Value: "15" }

  Logs:
    Type: AWS::Logs::LogGroup
    # A first deploy that fails is rolled back, and only the log says why.
    DeletionPolicy: Retain
    UpdateReplacePolicy: Retain
    Properties:
      RetentionInDays: 30

  # Used by ECS to start the task. No container can use it.
  ExecutionRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: ecs-tasks.amazonaws.com }
            Action: sts:AssumeRole
      Policies:
        - PolicyName: start
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [ecr:GetAuthorizationToken]
                Resource: "*"
              - Effect: Allow
                Action: [ecr:BatchCheckLayerAvailability, ecr:BatchGetImage, ecr:GetDownloadUrlForLayer]
                Resource:
                  - !Sub arn:${AWS::Partition}:ecr:${AWS::Region}:${AWS::AccountId}:repository/${RepositoryName}
                  # AWS keeps the agent in another account in each region.
                  - !Sub arn:${AWS::Partition}:ecr:${AWS::Region}:*:repository/aws-guardduty-agent-fargate
              - Effect: Allow
                Action: [logs:CreateLogStream, logs:PutLogEvents]
                Resource: !GetAtt Logs.Arn
              - Effect: Allow
                Action: [secretsmanager:GetSecretValue]
                Resource:
                  - !Ref SecretArn
                  - !If [CreatesDatabase, !Ref PostgresPassword, !Ref AWS::NoValue]

  # The sidecar and every stdio server can use this role too. Keep it small.
  TaskRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: ecs-tasks.amazonaws.com }
            Action: sts:AssumeRole
            Condition:
              StringEquals: { "aws:SourceAccount": !Ref AWS::AccountId }
      Policies:
        - PolicyName: run
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [ecs:GetTaskProtection, ecs:UpdateTaskProtection]
                Resource: !Sub arn:${AWS::Partition}:ecs:${AWS::Region}:${AWS::AccountId}:task/${Cluster}/*
              - !If
                - UsesBedrock
                - Effect: Allow
                  Action: [bedrock:InvokeModel, bedrock:InvokeModelWithResponseStream]
                  # A profile routes to other regions, and works only for a model that is allowed too.
                  Resource:
                    - !Sub arn:${AWS::Partition}:bedrock:*::foundation-model/${BedrockModelId}
                    - !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}:${AWS::AccountId}:inference-profile/*
                    - !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}:${AWS::AccountId}:application-inference-profile/*
                - !Ref AWS::NoValue

  Postgres:
    Type: AWS::RDS::DBInstance
    Condition: CreatesDatabase
    DeletionPolicy: Snapshot
    UpdateReplacePolicy: Snapshot
    Properties:
      Engine: postgres
      EngineVersion: "17"
      DBInstanceClass: !Ref DatabaseClass
      MultiAZ: !Ref DatabaseMultiAz
      DBName: collmbo
      MasterUsername: collmbo
      MasterUserPassword: !Sub "{{resolve:secretsmanager:${PostgresPassword}}}"
      StorageType: gp3
      AllocatedStorage: "20"
      MaxAllocatedStorage: 200
      StorageEncrypted: true
      BackupRetentionPeriod: 7
      PubliclyAccessible: false
      DBSubnetGroupName: !Ref PostgresSubnets
      VPCSecurityGroups: [!Ref PostgresSecurityGroup]

  # Not one that RDS manages: RDS rotates those, and a task reads its secrets only as it starts.
  PostgresPassword:
    Type: AWS::SecretsManager::Secret
    Condition: CreatesDatabase
    Properties:
      GenerateSecretString: { PasswordLength: 40, ExcludePunctuation: true }

  PostgresSubnets:
    Type: AWS::RDS::DBSubnetGroup
    Condition: CreatesDatabase
    Properties:
      DBSubnetGroupDescription: Collmbo
      SubnetIds: !Ref SubnetIds

  PostgresSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Condition: CreatesDatabase
    Properties:
      GroupDescription: The database, open to the tasks alone.
      VpcId: !Ref VpcId
      SecurityGroupIngress:
        - { IpProtocol: tcp, FromPort: 5432, ToPort: 5432, SourceSecurityGroupId: !Ref TaskSecurityGroup }

Outputs:
  EntryAddress:
    Condition: HasEntry
    Description: Point SignInDomain at this name.
    Value: !GetAtt Entry.DNSName
  LogGroup:
    Value: !Ref Logs
