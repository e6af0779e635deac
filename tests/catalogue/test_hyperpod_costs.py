"""Until an ml.* price is known, the EC2 type's stands beside it: $5.672 for g5.12xlarge, $1.006 for g5.xlarge."""

from decimal import Decimal

from planner.services.access import OPERATOR
from planner.services.catalogue.price_imports import PriceImportQuestion, import_prices
from tests.plans import finding, plan

POD = """
apiVersion: v1
kind: Pod
metadata: {{name: pod{0}}}
spec:
  nodeSelector: {{node.kubernetes.io/instance-type: {1}}}
  containers: [{{name: main, image: x, resources: {{limits: {{nvidia.com/gpu: 1}}}}}}]
"""


def test_it_is_in_a_field_of_its_own_and_marked(db):
    answer = plan("ml.g5.12xlarge", replicas=2)
    assert (answer.cost.on_demand, answer.cost.spot, answer.cost.ec2_on_demand.nodes) == (None, None, Decimal("11.344"))
    assert "that of EC2's g5.12xlarge" in finding(answer, "price_unknown").message


def test_it_is_absent_for_an_ec2_type_and_where_ec2s_is_unknown_too(db):
    assert plan("g5.12xlarge").cost.ec2_on_demand is None
    assert plan("ml.g5.12xlarge", region="eu-west-1").cost.ec2_on_demand is None


def test_it_goes_once_the_price_is_known(db):
    import_prices(PriceImportQuestion.read({"text": "type,price\nml.g5.12xlarge,7"}), OPERATOR)
    cost = plan("ml.g5.12xlarge").cost
    assert (cost.on_demand.node, cost.ec2_on_demand) == (7, None)


def test_a_files_total_takes_it_only_for_the_types_that_need_it(api):
    import_prices(PriceImportQuestion.read({"text": "type,price\nml.g5.12xlarge,7"}), OPERATOR)
    text = "---".join(POD.format(*each) for each in enumerate(("ml.g5.12xlarge", "ml.g5.xlarge")))
    cost = api.post("/api/v1/checks/", {"text": text}).json()["total"]["cost"]
    assert (cost["on_demand"], cost["ec2_on_demand"]["nodes"]) == (None, "8.0060")


def test_the_pages_show_it_as_ec2s(client, db):
    assert (
        '<th scope="row">On demand*</th><td class="number">$5.67' in client.get("/?instance_type=ml.g5.12xlarge").text
    )
    assert "more than EC2's $5.67" in client.get("/instance-types/g5.12xlarge/").text
