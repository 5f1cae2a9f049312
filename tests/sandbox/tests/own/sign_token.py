"""Prints an EKS token for each cluster named, signed by botocore with the credentials in the environment."""

import base64
import os
import sys

from botocore.auth import SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

URL = "https://sts.us-east-1.amazonaws.com/?Action=GetCallerIdentity&Version=2011-06-15"
credentials = Credentials(
    os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"], os.environ.get("AWS_SESSION_TOKEN")
)
for cluster in sys.argv[1:]:
    request = AWSRequest("GET", URL, headers={"x-k8s-aws-id": cluster})
    SigV4QueryAuth(credentials, "sts", "us-east-1", expires=60).add_auth(request)
    print("k8s-aws-v1." + base64.urlsafe_b64encode(request.url.encode()).decode().rstrip("="))
